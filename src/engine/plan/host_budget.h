// What a plan takes of the host's memory, which it shares with every other program.
#pragma once

#include "engine/plan/placement.h"

namespace trivet {

/// The host memory that a plan takes: the CPU's part, the parts of integrated GPUs and all pinned memory, in
/// this process.
uint64_t host_bytes(const Plan& plan, const DeviceBudget& host);

/// What the host has available beyond `host_bytes`.
uint64_t spare_host_bytes(const Plan& plan, const DeviceBudget& host);

/// Throws OutOfMemory unless `host_bytes` are free.
void check_host_memory(const Plan& plan, const DeviceBudget& host);

/// Whether growing from the first plan to the second leaves most of the host's spare memory alone.
bool within_host_cache_share(const Plan& before, const Plan& after, const DeviceBudget& host);

/// A share of what the plan and its snapshots leave.
uint64_t default_prompt_cache_bytes(const Plan& plan, const DeviceBudget& host);

}  // namespace trivet
