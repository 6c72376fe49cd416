#include "engine/plan/host_budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "base/log.h"
#include "device/buffer.h"

namespace trivet {
namespace {

/// A default context and the devices' snapshots together take at most 1 / n of the host's spare memory.
constexpr uint64_t kCacheShare = 3;

uint64_t stage_host_bytes(const StagePlan& stage, const DeviceBudget& host) {
  const DeviceBudget& budget = stage.budget;
  const bool is_in_host = budget.is_cpu || budget.draws_on_host || budget.device == host.device;
  return stage.use.pinned() + (is_in_host ? stage.use.total() : 0);
}

}  // namespace

uint64_t host_bytes(const Plan& plan, const DeviceBudget& host) {
  uint64_t bytes = 0;
  for (const StagePlan& stage : plan.stages)
    bytes += stage.budget.rank == 0 ? stage_host_bytes(stage, host) : 0;
  return bytes;
}

uint64_t spare_host_bytes(const Plan& plan, const DeviceBudget& host) {
  return host.without(host_bytes(plan, host)).available;
}

void check_host_memory(const Plan& plan, const DeviceBudget& host) {
  const uint64_t needed = host_bytes(plan, host);
  if (needed <= host.limit) return;
  std::string sharers;
  for (const StagePlan& stage : plan.stages) {
    if (stage.budget.rank == 0 && stage.budget.draws_on_host) sharers += stage.budget.name + " and ";
  }
  throw OutOfMemory(fmt::format(
      "the model needs {}{}; close other programs, or use a smaller -c, quantization or model",
      format_bytes(needed),
      sharers.empty()
          ? fmt::format(" of host memory, but {} is free", format_bytes(host.limit))
          : fmt::format(", but {}{} have {} between them", sharers, host.name, format_bytes(host.limit))));
}

bool within_host_cache_share(const Plan& before, const Plan& after, const DeviceBudget& host) {
  // Other ranks count too, since they may be on this machine.
  const auto of_all_ranks = [&](const Plan& plan) {
    uint64_t bytes = 0;
    for (const StagePlan& stage : plan.stages) bytes += stage_host_bytes(stage, host);
    return bytes;
  };
  return of_all_ranks(after) <= of_all_ranks(before) + spare_host_bytes(before, host) / kCacheShare;
}

uint64_t default_prompt_cache_bytes(const Plan& plan, const DeviceBudget& host) {
  if (!plan.capacity.exports_cache) return 0;
  const uint64_t spare = host.without(host_bytes(plan, host) + plan.snapshots.host_bytes()).available;
  return std::min(spare / kPromptCacheShare, kMaxDefaultPromptCacheBytes);
}

}  // namespace trivet
