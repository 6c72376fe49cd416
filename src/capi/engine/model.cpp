#include "capi/engine/model.h"

#include <array>
#include <climits>
#include <optional>

#include "base/comma_list.h"
#include "capi/engine/arguments.h"
#include "engine/option_limits.h"
#include "models/import/open_model.h"

namespace trivet::api {
namespace {

std::optional<int> unless_zero(int value) { return value != 0 ? std::optional(value) : std::nullopt; }

EngineOptions options_from(const trivet_load_args& args) {
  constexpr std::array kSplits{SplitMode::AsNeeded, SplitMode::Layer, SplitMode::Row};
  return {.context = unless_zero(in_range(args.context, 0, kMaxContext, "context")),
          .micro_batch = unless_zero(in_range(args.micro_batch, 0, kMaxMicroBatch, "micro_batch")),
          .gpu_layers = unless_zero(in_range(args.gpu_layers, 0, INT_MAX, "gpu_layers")),
          .no_cpu = args.no_cpu != 0,
          .threads = in_range(args.threads, 0, kMaxThreads, "threads"),
          .split = kSplits[in_range(args.split, 0, TRIVET_SPLIT_ROW, "split")]};
}

/// Also settles the split in `options`.
Hardware choose_hardware(const char* names, DeviceChoice& devices, EngineOptions& options) {
  if (names != nullptr) devices.request().names = split_list(names);
  return failing_as(TRIVET_UNAVAILABLE, [&] { return Hardware{devices.for_model(options), &devices.cpu()}; });
}

void end_if_cancelled(const trivet_load_args& args) {
  if (is_requested(args.cancellation)) refuse(TRIVET_CANCELLED, "the loading was cancelled");
}

Progress progress_for(const trivet_load_args& args) {
  return [&args](std::string_view /*what*/, uint64_t done, uint64_t total) {
    if (args.on_progress != nullptr) args.on_progress(args.user, done, total);
    end_if_cancelled(args);
  };
}

}  // namespace
}  // namespace trivet::api

using namespace trivet;
using namespace trivet::api;

trivet_model::trivet_model(const trivet_load_args& args, EngineOptions options)
    : model(failing_as(TRIVET_BAD_VALUE, [&] { return Model(open_model(args.path)); })),
      tokenizer(failing_as(TRIVET_BAD_VALUE, [&] { return Tokenizer(metadata()); })),
      engine(model, choose_hardware(args.devices, devices, options), options, progress_for(args)),
      batcher(engine) {
  for (const std::string& note : engine.plan().notes) log_info("note: " + note);
}

const ChatFormat& trivet_model::chat_format() const {
  const std::lock_guard lock(chat_format_mutex_);
  if (!chat_format_) failing_as(TRIVET_BAD_VALUE, [&] { chat_format_.emplace(tokenizer, metadata()); });
  return *chat_format_;
}

trivet_status trivet_load(const trivet_load_args* args, trivet_model** model) {
  return call("load", [&] {
    required(model, "model") = nullptr;
    const trivet_load_args known = read_struct(args, "args");
    required(known.path, "path");
    end_if_cancelled(known);
    *model = new trivet_model(known, options_from(known));
  });
}

void trivet_unload(trivet_model* model) { delete model; }

int32_t trivet_context_size(const trivet_model* model) {
  return model != nullptr ? model->engine.context() : 0;
}
