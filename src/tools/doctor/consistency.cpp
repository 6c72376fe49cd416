#include "tools/doctor/consistency.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "device/buffer.h"
#include "engine/engine.h"
#include "ops/checksum.h"

namespace trivet {
namespace {

using enum Finding::Status;

constexpr int kRuns = 20;
constexpr int kPromptTokens = 24;
constexpr int kGeneratedTokens = 8;
/// Stands for the output head in a trace.
constexpr int kHead = -1;

/// For each step, what each layer and then the head gave.
using RunTrace = std::vector<std::vector<LayerTrace>>;

RunTrace greedy_run(Engine& engine) {
  std::vector<Token> tokens(kPromptTokens);
  for (int i = 0; i < kPromptTokens; ++i) tokens[i] = static_cast<Token>(scramble(i) % engine.vocabulary());
  Sequence sequence = engine.start_sequence();
  RunTrace trace;
  for (int step = 0; step < kGeneratedTokens; ++step) {
    Candidate best{};
    engine.evaluate({&sequence, tokens}, 1,
                    [&](const Prediction& prediction) { best = prediction.candidates[0]; });
    trace.push_back(engine.trace());
    trace.back().push_back(
        {kHead, engine.plan().head().budget.name, scramble(best.id) ^ std::bit_cast<uint32_t>(best.logit)});
    tokens = {best.id};
  }
  return trace;
}

/// "in step 3, at layer 17 on CUDA1"
std::optional<std::string> first_difference(const RunTrace& expected, const RunTrace& found) {
  for (size_t step = 0; step < found.size(); ++step) {
    const auto differing =
        std::ranges::mismatch(found[step], expected[step], {}, &LayerTrace::digest, &LayerTrace::digest).in1;
    if (differing == found[step].end()) continue;
    return fmt::format("in step {}, at {} on {}", step + 1,
                       differing->layer == kHead ? "the output" : fmt::format("layer {}", differing->layer),
                       differing->device);
  }
  return std::nullopt;
}

/// Equal for two plans that run every layer on the same kind of device, and so must give identical bits.
std::vector<std::string> hardware_by_layer(const Plan& plan) {
  std::vector<std::string> hardware;
  for (const StagePlan& stage : plan.stages) {
    const StagePart& part = stage.part;
    const DeviceInfo& info = stage.budget.device->info();
    const std::string card = info.description.substr(0, info.description.find(" (virtual"));
    std::string kind = fmt::format("{} {} {} {}", card, info.architecture, info.driver, part.shard_count());
    // The CPU's share of offloaded layers follows from each device's own measured speeds.
    if (stage.runs_offloaded_experts()) {
      kind += fmt::format(" {} {} {} {}", info.name, part.host_expert_layers, part.host_feed_forward_layers,
                          part.has_large_stream_buffers);
    }
    hardware.insert(hardware.end(), part.layers, kind);
  }
  return hardware;
}

class Comparison {
 public:
  Finding examine(const std::string& subject, Engine& engine) {
    constexpr const char* kRemedy =
        "that device does not compute repeatably; follow the remedies above, and leave it out of --device "
        "until it passes";
    const RunTrace first = greedy_run(engine);
    for (int run = 2; run <= kRuns; ++run) {
      if (const auto place = first_difference(first, greedy_run(engine))) {
        return {Failed, subject, fmt::format("run {} differs from run 1 {}", run, *place), kRemedy};
      }
    }
    const std::string detail = fmt::format("{} greedy runs gave the same bits", kRuns);
    const std::vector<std::string> hardware = hardware_by_layer(engine.plan());
    const auto like = std::ranges::find(earlier_, hardware, &Result::hardware);
    if (like == earlier_.end()) {
      earlier_.push_back({subject, hardware, first});
      return {Passed, subject, detail};
    }
    if (const auto place = first_difference(like->trace, first)) {
      return {Failed, subject, fmt::format("differs from {} {}", like->subject, *place),
              "equal devices should give equal bits; unless they were tuned to other kernels, one of them "
              "computes wrongly"};
    }
    return {Passed, subject, fmt::format("{} as {}", detail, like->subject)};
  }

 private:
  struct Result {
    std::string subject;
    std::vector<std::string> hardware;
    RunTrace trace;
  };

  std::vector<Result> earlier_;
};

}  // namespace

void examine_model(const Model& model, const Hardware& hardware, EngineOptions options,
                   const Report& report) {
  options.context = kPromptTokens + kGeneratedTokens;
  options.traces = true;
  // A cache of experts would change the last bits from one run to the next. Without one, offloaded experts
  // still take their usual ways: across the bus on a second stream, and on the CPU.
  options.expert_cache_bytes = 0;
  Comparison comparison;
  const auto examine = [&](const std::string& subject, const std::vector<Device*>& devices, SplitMode split) {
    options.split = split;
    try {
      Engine engine(model, {devices, hardware.cpu}, options);
      report("Model", comparison.examine(subject, engine));
    } catch (const OutOfMemory& error) {
      report("Model", {Fact, subject, fmt::format("not run, as {}", error.what())});
    } catch (const Error& error) {
      report("Model", {Failed, subject, error.what()});
    }
  };

  const std::vector<Device*>& devices = hardware.devices;
  examine(devices.front()->info().name + " alone", {devices.front()}, SplitMode::Layer);
  if (devices.size() == 1) return;
  examine("layer split", devices, SplitMode::Layer);
  examine("layer split, reversed", {devices.rbegin(), devices.rend()}, SplitMode::Layer);
  if (model.row_split_obstacle().empty()) examine("row split", devices, SplitMode::Row);
}

}  // namespace trivet
