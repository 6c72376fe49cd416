#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/run/stage.h"
#include "link/link.h"
#include "models/activation_layout.h"

namespace trivet {

/// Moves steps through the stages, each stage working on another step. Activations are checked as they
/// arrive, and sent again if they are damaged, so damage never reaches a stage's cache.
class Pipeline {
 public:
  /// Gets a step that has been through the last stage, and takes its results.
  using OnStep = std::function<void(const Step&, Stage& last)>;

  /// Verifies the links between the stages.
  Pipeline(std::vector<std::unique_ptr<Stage>> stages, const Capacity& capacity, ActivationLayout layout,
           Link::Route route);

  std::span<const std::unique_ptr<Stage>> stages() const { return stages_; }
  /// The links between the stages, and within them.
  std::vector<LinkHealth> links() const;
  /// One for each device.
  std::vector<CacheMemory*> caches() const;

  /// The step that the caller fills before `push`.
  Step& next_step() { return steps_[next_]; }
  /// Starts that step, and moves each earlier one a stage on.
  void push(const OnStep& on_step);
  /// Finishes all steps.
  void drain(const OnStep& on_step);
  /// Gives `next_step` to all stages at once, and sends no activations. No other step may be under way.
  void broadcast();
  /// The same for the last stage alone.
  void run_on_last(const OnStep& on_step);
  /// Drops the unfinished steps, after a failure.
  void abandon();

 private:
  void tick(Step* entering, const OnStep& on_step);
  void finish_tick(const OnStep& on_step);
  void run_stages();

  std::vector<std::unique_ptr<Stage>> stages_;
  ActivationLayout layout_;
  std::vector<Link> links_;
  /// A ring buffer with as many steps as there are stages.
  std::vector<Step> steps_;
  size_t next_ = 0;
  /// For each stage, the step that it has, or null.
  std::vector<Step*> held_;
  /// The stages that have more of their step to queue.
  std::vector<Stage*> busy_;
};

}  // namespace trivet
