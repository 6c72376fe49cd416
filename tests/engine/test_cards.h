#pragma once

#include <deque>
#include <vector>

#include "engine/evaluation.h"
#include "engine/faulty_device.h"
#include "engine/plan/fit.h"

namespace trivet::test {

/// The devices TEST0, TEST1 and so on, which compute on the CPU.
class TestCards {
 public:
  explicit TestCards(int count, const Faults& faults = {.has_peers = true}) {
    for (int i = 0; i < count; ++i) hardware_.devices.push_back(&cards_.emplace_back(cpu(), faults, i));
  }

  FaultyDevice& operator[](int index) { return cards_[index]; }
  const Hardware& hardware() const { return hardware_; }

 private:
  std::deque<FaultyDevice> cards_;
  Hardware hardware_{.cpu = &cpu()};
};

/// The memory of a card that holds all of the model, with nothing to spare for a snapshot.
inline uint64_t memory_without_snapshots(const Model& model, const EngineOptions& options) {
  const DeviceBudget roomy = stated_budget(64 * kGiB, cpu().layout());
  const Plan plan = fit(model, options, roomy, budget_of(cpu()));
  const uint64_t needed =
      plan.head().use.total() - plan.capacity.device_snapshots * plan.snapshots.bytes_each;
  // The driver is left a sixteenth.
  return needed / 15 * 16 + kKiB;
}

}  // namespace trivet::test
