#include "capi/engine/sampling.h"

#include <climits>
#include <random>

#include "capi/engine/arguments.h"
#include "capi/engine/model.h"

namespace trivet::api {
namespace {

constexpr int64_t kRandomSeed = -1;

trivet_sampling default_sampling(const Metadata& metadata) {
  const SamplerSettings settings = SamplerSettings::recommended_by(metadata);
  return {.seed = kRandomSeed,
          .temperature = settings.temperature,
          .top_k = settings.top_k,
          .top_p = settings.top_p,
          .min_p = settings.min_p,
          .repeat_penalty = settings.repeat_penalty,
          .presence_penalty = settings.presence_penalty,
          .frequency_penalty = settings.frequency_penalty,
          .repeat_last_n = settings.penalty_window};
}

}  // namespace

SamplerSettings read_sampling(const trivet_sampling* given, const Metadata& metadata) {
  trivet_sampling asked = default_sampling(metadata);
  if (given != nullptr) asked = read_struct(given, "sampling", asked);
  return {.penalty_window = in_range(asked.repeat_last_n, -1, INT_MAX, "repeat_last_n"),
          .repeat_penalty = in_range(asked.repeat_penalty, 0.01F, 100, "repeat_penalty"),
          .presence_penalty = in_range(asked.presence_penalty, -100, 100, "presence_penalty"),
          .frequency_penalty = in_range(asked.frequency_penalty, -100, 100, "frequency_penalty"),
          .top_k = in_range(asked.top_k, 0, INT_MAX, "top_k"),
          .top_p = in_range(asked.top_p, 0, 1, "top_p"),
          .min_p = in_range(asked.min_p, 0, 1, "min_p"),
          .temperature = in_range(asked.temperature, 0, 100, "temperature"),
          .seed = asked.seed == kRandomSeed ? std::random_device()() : static_cast<uint64_t>(asked.seed)};
}

}  // namespace trivet::api

trivet_status trivet_default_sampling(const trivet_model* model, trivet_sampling* sampling) {
  using namespace trivet::api;
  return call("default_sampling", [&] {
    write_struct(default_sampling(required(model, "model").metadata()), sampling, "sampling");
  });
}
