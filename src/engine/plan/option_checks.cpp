#include "engine/plan/option_checks.h"

#include <algorithm>
#include <cmath>

#include "base/ascii.h"
#include "base/fail.h"
#include "link/endpoint.h"

namespace trivet {
namespace {

void check_split(const Planner& planner) {
  const EngineOptions& options = planner.options();
  const std::span<const DeviceBudget> devices = planner.devices();
  if (devices.size() > kMaxDevices)
    fail("a model can be split over {} devices, but {} were named", kMaxDevices, devices.size());
  const std::vector<float>& weights = options.tensor_split;
  if (weights.size() > devices.size()) {
    fail("-ts has {} numbers, but the model goes to {} device{}; name more with --device", weights.size(),
         devices.size(), devices.size() == 1 ? "" : "s");
  }
  const bool are_valid =
      std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight) && weight >= 0; });
  if (!weights.empty() && (!are_valid || std::ranges::max(weights) == 0)) {
    fail("the numbers of -ts must be at least 0, and one must be above it");
  }
  if (options.split != SplitMode::Row || devices.size() == 1) return;
  if (const std::string& obstacle = planner.model().row_split_obstacle(); !obstacle.empty()) {
    fail("a {} model cannot be split by rows: {}; use -sm layer", planner.model().architecture(), obstacle);
  }
  if (devices.back().rank != 0) fail("a row split cannot span MPI ranks; use -sm layer, or one process");
  const auto architecture = [](const DeviceBudget& budget) {
    return budget.device != nullptr ? budget.device->info().architecture : "";
  };
  if (planner.model().needs().has_routed_experts &&
      std::ranges::count(devices, architecture(devices[0]), architecture) < std::ssize(devices)) {
    fail(
        "in a row split each device chooses the experts, and devices of different architectures may round to "
        "different ones; use -sm layer");
  }
}

void check_experts(const Planner& planner) {
  const EngineOptions& options = planner.options();
  const bool has_cache = options.expert_cache_bytes.value_or(0) > 0;
  if ((has_cache || options.host_feed_forward_layers.value_or(0) > 0) &&
      (options.deterministic || options.split == SplitMode::Row)) {
    fail("{} was given, but with {} the CPU takes no share of a GPU's layers; drop one of the two",
         has_cache ? "--moe-cache-mib" : "--n-cpu-ffn",
         options.deterministic ? "--deterministic" : "-sm row");
  }
  if (options.host_feed_forward_layers.value_or(0) > 0 && planner.model().needs().has_routed_experts)
    fail("--n-cpu-ffn is for dense models, but this one is a mixture of experts; use --n-cpu-moe");
  if (const double share = options.expert_bus_share.value_or(0); std::isnan(share) || share < 0 || share > 1)
    fail("--moe-bus-share is {}, but must be from 0 to 1", share);
  if (options.host_expert_layers.value_or(0) == 0 || planner.offloads_experts()) return;
  for (const DeviceBudget& device : planner.devices()) {
    if (device.reads_pinned_memory) continue;
    fail(
        "--n-cpu-moe needs a device that reads pinned host memory, which {} does not as it is set up; use "
        "-ngl instead",
        device.name);
  }
}

void check_draft_head(const Planner& planner) {
  if (!planner.options().loads_draft_head || planner.options().drafts_are_optional) return;
  if (const std::string& obstacle = planner.model().draft_head_obstacle(); !obstacle.empty())
    fail("MTP was asked for, but {}; drop --spec-type mtp, or name an MTP file with -md", obstacle);
  if (!planner.can_run_draft_head())
    fail("MTP does not run in a row split or under MPI; use -sm layer in one process");
}

}  // namespace

void check_options(const Planner& planner) {
  const EngineOptions& options = planner.options();
  const Hyperparameters& sizes = planner.model().hyperparameters();
  if (options.context.value_or(1) < 1 || options.micro_batch.value_or(1) < 1 || options.sequences < 1 ||
      options.gpu_layers.value_or(0) < 0) {
    fail("the context, the micro-batch and the number of sequences must be above 0, and -ngl at least 0");
  }
  if (const int most = planner.model().activations().most_tokens(); options.micro_batch.value_or(1) > most) {
    fail("-ub is {}, but a model as wide as this one takes at most {} tokens in a step",
         options.micro_batch.value_or(1), most);
  }
  check_split(planner);
  check_experts(planner);
  check_draft_head(planner);
  for (const TensorType type : {options.key_type, options.value_type}) {
    if (type != TensorType::F16 && type != TensorType::Q8_0 && type != TensorType::Q4_0) {
      fail("a cache cannot be {}; use f16, q8_0 or q4_0", type_info(type).name);
    }
    if (!can_cache_as(type, planner.model())) {
      fail("a {} cache needs a head size that is a multiple of 32, but this model's is {}; use f16",
           ascii_lower(type_info(type).name), *planner.model().needs().head_sizes.begin());
    }
  }
  if (options.no_cpu && planner.devices_are_cpus()) {
    fail(
        "--no-cpu was given, but the device is the CPU; `trivet devices` lists the GPUs, or says why there "
        "is none");
  }
  if (options.no_cpu && options.gpu_layers.value_or(sizes.layers) < sizes.layers) {
    fail("--no-cpu was given, but -ngl {} leaves some of the {} layers on the CPU; drop one of the two",
         options.gpu_layers.value_or(0), sizes.layers);
  }
}

}  // namespace trivet
