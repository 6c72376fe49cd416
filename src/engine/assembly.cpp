#include "engine/assembly.h"

#include <algorithm>
#include <map>
#include <utility>

#include "device/buffer.h"
#include "engine/plan/fit.h"
#include "engine/plan/kernel_needs.h"
#include "engine/ranks/leader.h"
#include "engine/run/device_stage.h"
#include "engine/run/row_stage.h"
#include "self_check/self_check.h"

namespace trivet {
namespace {

constexpr int kAllocationAttempts = 4;

class Assembler {
 public:
  Assembler(const Model& model, Device& cpu, Leader* leader, const EngineOptions& options)
      : model_(model),
        cpu_(cpu),
        leader_(leader),
        options_(options),
        meter_(model, options.work_between_waits) {}

  std::vector<std::unique_ptr<Stage>> stages(const Plan& plan) {
    // The self-check needs device memory, so it runs before any stage allocates.
    for (const StagePlan& stage : plan.stages) {
      if (stage.budget.device == nullptr || streams_.contains(kernels_of(stage))) continue;
      KernelNeeds needs = kernel_needs(model_, options_);
      // Offloaded feed-forward networks run in the experts' kernels.
      if (stage.part.host_feed_forward_layers > 0) needs.expert_formats = needs.formats;
      streams_[kernels_of(stage)] = choose_stream_options(*stage.budget.device, needs);
    }
    std::vector<std::unique_ptr<Stage>> made;
    for (std::span<const StagePlan> rest = plan.stages; !rest.empty();
         rest = rest.subspan(rest[0].part.shard_count())) {
      made.push_back(stage(plan.capacity, rest.first(rest[0].part.shard_count())));
    }
    return made;
  }

  /// The stage of the latest allocation, which is the one at fault if `stages` throws OutOfMemory.
  const StagePlan& latest() const { return latest_; }

 private:
  /// A device, and whether it offloads feed-forward networks.
  using Kernels = std::pair<const Device*, bool>;
  static Kernels kernels_of(const StagePlan& plan) {
    return {plan.budget.device, plan.part.host_feed_forward_layers > 0};
  }

  std::unique_ptr<Stage> stage(const Capacity& capacity, std::span<const StagePlan> shards) {
    if (shards[0].budget.rank != 0) return leader_->start_stage(shards[0], capacity);
    std::vector<std::unique_ptr<Worker>> workers;
    for (const StagePlan& plan : shards) {
      latest_ = plan;
      StreamOptions stream = streams_[kernels_of(plan)];
      // A part that only looks up embeddings has no work for a second thread.
      stream.threads = plan.part.layers > 0 || plan.part.has_tower ? options_.threads : 1;
      workers.push_back(std::make_unique<Worker>(model_, capacity, plan, stream, expert_host(plan)));
    }
    if (workers.size() == 1) return std::make_unique<DeviceStage>(std::move(workers[0]), meter_);
    return std::make_unique<RowStage>(std::move(workers), meter_, wanted_route(options_));
  }

  ExpertHost expert_host(const StagePlan& plan) {
    if (!plan.runs_offloaded_experts()) return {};
    if (cpu_experts_ == nullptr) cpu_experts_ = std::make_shared<CpuExperts>(cpu_, options_.threads);
    const std::optional<double> share = options_.expert_bus_share;
    return {cpu_experts_, share ? std::optional(ExpertCosts::with_bus_share(*share)) : std::nullopt};
  }

  const Model& model_;
  Device& cpu_;
  Leader* leader_;
  const EngineOptions& options_;
  WorkMeter meter_;
  std::map<Kernels, StreamOptions> streams_;
  std::shared_ptr<CpuExperts> cpu_experts_;
  StagePlan latest_;
};

}  // namespace

Assembly assemble(const Model& model, const Hardware& hardware, const EngineOptions& options) {
  std::vector<DeviceBudget> budgets = hardware.budgets(model);
  const DeviceBudget host = hardware.host();
  Assembler assembler(model, *hardware.cpu, hardware.leader, options);
  for (size_t attempt = 1;; ++attempt) {
    const Plan plan = fit(model, options, budgets, host);
    try {
      return {plan, assembler.stages(plan)};
    } catch (const OutOfMemory&) {
      const StagePlan& refused = assembler.latest();
      const auto budget = std::ranges::find(budgets, refused.budget.device, &DeviceBudget::device);
      if (attempt == kAllocationAttempts * budgets.size() || refused.budget.device == nullptr ||
          budget == budgets.end())
        throw;
      *budget = probed(*budget, refused.use.total());
      // If the device has the room, it is the experts' pinned memory that was refused.
      const bool has_room =
          refused.use.total() <= budget->limit && refused.use.largest_slab() <= budget->max_allocation;
      if (has_room && refused.use.host_experts > 0) {
        const bool could_pin_fewer =
            !budget->pins_little && refused.use.expert_cache > 0 && !options.host_expert_layers;
        budget->pins_little = true;
        if (!could_pin_fewer) budget->reads_pinned_memory = false;
      }
    }
  }
}

std::unique_ptr<Stage> assemble_part(const Model& model, Device& device, Device& cpu,
                                     const Capacity& capacity, const StagePart& part,
                                     const EngineOptions& options) {
  const Plan plan{capacity, {plan_stage(model, capacity, budget_of(device), part)}};
  return std::move(Assembler(model, cpu, nullptr, options).stages(plan).front());
}

}  // namespace trivet
