#include "cli/flags/sampling_flags.h"

#include <fmt/format.h>

#include <climits>
#include <random>

namespace trivet {
namespace {

constexpr const char* kGroup = "Sampling (the model's own settings override these defaults)";

}  // namespace

template <class T>
void SamplingFlags::add(CLI::App& command, const char* name, T SamplerSettings::*setting, T least, T most,
                        const char* help) {
  const auto state = [=, this](T value) {
    const bool is_in_range = value >= least && value <= most;  // A NaN is not.
    if (!is_in_range)
      throw CLI::ValidationError(name, fmt::format("{} is not from {} to {}", value, least, most));
    stated_.emplace_back([=](SamplerSettings& settings) { settings.*setting = value; });
  };
  command
      .add_option_function<T>(name, state, fmt::format("{} (default: {})", help, SamplerSettings{}.*setting))
      ->group(kGroup);
}

void SamplingFlags::add_to(CLI::App& command) {
  using S = SamplerSettings;
  add(command, "--temp", &S::temperature, -100.F, 100.F, "Temperature; 0 takes the likeliest token");
  add(command, "--top-k", &S::top_k, -1, INT_MAX, "Keep this many tokens; 0 keeps all");
  add(command, "--top-p", &S::top_p, 0.F, 1.F, "Keep the fewest tokens with this much probability");
  add(command, "--min-p", &S::min_p, 0.F, 1.F, "Drop tokens below this share of the likeliest");
  add(command, "--repeat-penalty", &S::repeat_penalty, 0.01F, 100.F,
      "Scale down the logits of recent tokens");
  add(command, "--presence-penalty", &S::presence_penalty, -100.F, 100.F,
      "Subtract from the logits of recent tokens");
  add(command, "--frequency-penalty", &S::frequency_penalty, -100.F, 100.F,
      "The same, once for each occurrence");
  add(command, "--repeat-last-n", &S::penalty_window, -1, INT_MAX, "How many tokens are recent; -1 for all");
  command.add_option("-s,--seed", seed_, "Makes a run repeatable (default: -1, a random one)")->group(kGroup);
}

SamplerSettings SamplingFlags::settings(const Metadata& metadata) const {
  SamplerSettings settings = SamplerSettings::recommended_by(metadata);
  for (const auto& state : stated_) state(settings);
  // llama.cpp's seeds have 32 bits, so it also prints and takes -1 as 4294967295.
  settings.seed = seed_ == -1 || seed_ == UINT32_MAX ? std::random_device()() : static_cast<uint64_t>(seed_);
  return settings;
}

}  // namespace trivet
