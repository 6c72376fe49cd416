#include "engine/fit.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "device/buffer.h"
#include "engine/fit_notes.h"
#include "engine/placement.h"

namespace trivet {
namespace {

constexpr int kDefaultContext = 4096;
/// A shorter context would spoil more than a few layers on the CPU do.
constexpr int kLeastContext = 1024;
constexpr int kDefaultMicroBatch = 512;

void check_options(const Planner& planner) {
  const EngineOptions& options = planner.options();
  const Hyperparameters& sizes = planner.model().hyperparameters();
  if (options.context.value_or(1) < 1 || options.micro_batch.value_or(1) < 1 || options.sequences < 1 ||
      options.gpu_layers.value_or(0) < 0) {
    fail("the context, the micro-batch and the number of sequences must be above 0, and -ngl at least 0");
  }
  for (const TensorType type : {options.key_type, options.value_type}) {
    if (type != TensorType::F16 && type != TensorType::Q8_0) {
      fail("a cache cannot be {}; use f16 or q8_0", type_info(type).name);
    }
    if (!can_cache_as(type, sizes)) {
      fail("a q8_0 cache needs a head size that is a multiple of 32, but this model's is {}; use f16",
           sizes.head_size);
    }
  }
  if (options.no_cpu && planner.device_is_host()) {
    fail(
        "--no-cpu was given, but the device is the CPU; `trivet devices` lists the GPUs, or says why there "
        "is none");
  }
  if (options.no_cpu && options.gpu_layers.value_or(sizes.layers) < sizes.layers) {
    fail("--no-cpu was given, but -ngl {} leaves some of the {} layers on the CPU; drop one of the two",
         options.gpu_layers.value_or(0), sizes.layers);
  }
}

Placement as_asked(const Planner& planner) {
  const EngineOptions& options = planner.options();
  const Hyperparameters& sizes = planner.model().hyperparameters();
  return {.context = options.context.value_or(default_context(planner.model())),
          .micro_batch = options.micro_batch.value_or(kDefaultMicroBatch),
          .device_layers = planner.device_is_host()
                               ? sizes.layers
                               : std::min(options.gpu_layers.value_or(sizes.layers), sizes.layers),
          .key_type = options.key_type,
          .value_type = options.value_type};
}

Placement economize(const Planner& planner, Placement placement) {
  const EngineOptions& options = planner.options();
  const Target& device = planner.device();
  while (!options.micro_batch && placement.micro_batch > 1 &&
         planner.device_use(placement).largest_scratch_buffer > device.max_allocation) {
    placement.micro_batch /= 2;
  }
  placement.host_embedding = !planner.device_is_host() && !planner.model().has_tied_output() &&
                             planner.device_use(placement).total() > device.available;
  if (!options.context) placement = planner.with_fitting_context(placement, kLeastContext);
  if (!planner.device_is_host() && !options.gpu_layers && !options.no_cpu) {
    while (!planner.fits(placement)) --placement.device_layers;
  }
  return placement;
}

void check_limits(const Planner& planner, const Placement& placement, const Plan& plan) {
  for (const StagePlan& stage : plan.stages) {
    const Target& target = stage.target;
    if (stage.use.total() <= target.limit && stage.use.largest_slab() <= target.max_allocation) continue;
    const bool is_device = target.device == planner.device().device;
    throw OutOfMemory(fmt::format(
        "{}; {}", describe_shortage(stage.use, target, target.limit),
        is_device ? describe_ways_out(planner, placement) : "use a smaller -c, quantization or model"));
  }
}

/// Moving layers off an integrated GPU frees nothing, so both stages must fit the host together.
void check_shared_memory(const Plan& plan, const Target& device, const Target& host) {
  uint64_t needed = 0;
  for (const StagePlan& stage : plan.stages) needed += stage.use.total() + stage.use.pinned();
  if (needed <= host.limit) return;
  throw OutOfMemory(fmt::format(
      "the model needs {}, but {} and {} have {} between them; use a smaller -c, quantization or model",
      format_bytes(needed), device.name, host.name, format_bytes(host.limit)));
}

}  // namespace

int default_context(const Model& model) {
  return std::min(model.hyperparameters().trained_context, kDefaultContext);
}

Plan fit(const Model& model, const EngineOptions& options, Target device, const Target& host) {
  if (device.draws_on_host) device.available = std::min(device.available, host.available);
  const Planner planner(model, options, device, host);
  check_options(planner);
  const Placement asked = as_asked(planner);
  const Placement chosen = planner.fits(asked) ? asked : economize(planner, asked);
  Plan plan = planner.plan(chosen);
  check_limits(planner, chosen, plan);
  if (device.draws_on_host) check_shared_memory(plan, device, host);
  plan.notes = describe_fitting(planner, asked, chosen);
  return plan;
}

}  // namespace trivet
