#include "engine/assembly.h"

#include <algorithm>
#include <map>
#include <utility>

#include "checks/self_check.h"
#include "device/buffer.h"
#include "engine/device_stage.h"
#include "engine/fit.h"
#include "engine/kernel_needs.h"
#include "engine/ranks/leader.h"
#include "engine/row_stage.h"

namespace trivet {
namespace {

constexpr int kAllocationAttempts = 4;

class Assembler {
 public:
  Assembler(const Model& model, Leader* leader, const EngineOptions& options)
      : model_(model), leader_(leader), options_(options), meter_(model, options.work_between_waits) {}

  std::vector<std::unique_ptr<Stage>> stages(const Plan& plan) {
    // The check needs some memory, so it comes before any stage takes its own.
    for (const StagePlan& stage : plan.stages) {
      Device* const device = stage.target.device;
      if (device != nullptr && !streams_.contains(device)) {
        streams_[device] = choose_stream_options(*device, kernel_needs(model_, options_));
      }
    }
    std::vector<std::unique_ptr<Stage>> made;
    for (std::span<const StagePlan> rest = plan.stages; !rest.empty();
         rest = rest.subspan(rest[0].part.sharers())) {
      made.push_back(stage(plan.capacity, rest.first(rest[0].part.sharers())));
    }
    return made;
  }

  /// The part that was last allocated for.
  const StagePlan& latest() const { return latest_; }

 private:
  std::unique_ptr<Stage> stage(const Capacity& capacity, std::span<const StagePlan> sharers) {
    if (sharers[0].target.rank != 0) return leader_->start_stage(sharers[0], capacity);
    std::vector<std::unique_ptr<Worker>> workers;
    for (const StagePlan& plan : sharers) {
      latest_ = plan;
      StreamOptions stream = streams_[plan.target.device];
      // A part that only looks up embeddings has no work for a second thread.
      stream.threads = plan.part.layers > 0 ? options_.threads : 1;
      workers.push_back(std::make_unique<Worker>(model_, capacity, plan, stream));
    }
    if (workers.size() == 1) return std::make_unique<DeviceStage>(std::move(workers[0]), meter_);
    return std::make_unique<RowStage>(std::move(workers), meter_, wanted_route(options_));
  }

  const Model& model_;
  Leader* leader_;
  const EngineOptions& options_;
  WorkMeter meter_;
  std::map<const Device*, StreamOptions> streams_;
  StagePlan latest_;
};

}  // namespace

Assembly assemble(const Model& model, const Hardware& hardware, const EngineOptions& options) {
  std::vector<Target> targets = hardware.targets(model);
  const Target host = hardware.host();
  Assembler assembler(model, hardware.leader, options);
  for (size_t attempt = 1;; ++attempt) {
    const Plan plan = fit(model, options, targets, host);
    try {
      return {plan, assembler.stages(plan)};
    } catch (const OutOfMemory&) {
      const StagePlan& refused = assembler.latest();
      const auto target = std::ranges::find(targets, refused.target.device, &Target::device);
      if (attempt == kAllocationAttempts * targets.size() || refused.target.device == nullptr ||
          target == targets.end())
        throw;
      *target = probed(*target, refused.use.total());
      // If the device has the room, it is the experts' pinned memory that was refused.
      const bool has_room =
          refused.use.total() <= target->limit && refused.use.largest_slab() <= target->max_allocation;
      if (has_room && refused.use.host_experts > 0 && !options.host_expert_layers)
        target->reads_pinned_memory = false;
    }
  }
}

std::unique_ptr<Stage> assemble_part(const Model& model, Device& device, const Capacity& capacity,
                                     const StagePart& part, const EngineOptions& options) {
  const Plan plan{capacity, {plan_stage(model, capacity, target_of(device), part)}};
  return std::move(Assembler(model, nullptr, options).stages(plan).front());
}

}  // namespace trivet
