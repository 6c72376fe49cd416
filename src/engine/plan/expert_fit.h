// Which layers keep their experts or feed-forward networks in host memory, and how much of them the devices
// cache.
#pragma once

#include <span>
#include <vector>

#include "engine/plan/placement.h"

namespace trivet {

/// The devices with their available memory rounded down to sixteenths of their total. How weights are
/// offloaded decides the last bits of results, so it must not follow every small change in free memory.
std::vector<DeviceBudget> on_coarse_grid(std::span<const DeviceBudget> devices);

/// Whether the placement fits, and has weights in host memory that the devices share with the CPU.
bool is_offloading(const Planner& planner, const Placement& placement);

/// Whether to plan for experts that are read in place, and to offload them only if that takes nothing from
/// the layers or the context. Users tune a stated --n-cpu-moe until the memory is full.
bool starts_with_experts_in_place(const Planner& planner);

/// Offloads experts that the placement reads in place, if that needs no more of the devices' memory, or fits
/// in `coarse`, which has the planner's devices `on_coarse_grid`.
Placement with_offload_where_it_fits(const Planner& planner, const Planner& coarse,
                                     const Placement& placement);

/// The placement with as many cache slots as EngineOptions::expert_cache_bytes pays for, if that is stated.
Placement with_stated_expert_cache(const Planner& planner, Placement placement);

/// Moves the experts of as few layers as will do, or of all, if the options and the devices allow it. Pinned
/// memory cannot be swapped, so it moves none if the host has no room for them.
Placement with_fitting_experts(const Planner& planner, Placement placement);

/// For a dense model with layers on the CPU: brings them back to the devices, and offloads feed-forward
/// networks instead, if that leaves about as few bytes in host memory. Prompts then run on the devices alone.
Placement with_feed_forward_on_host(const Planner& planner, const Placement& placement);

/// For a placement that offloads weights: larger stream buffers and steps, since each step of a prompt copies
/// all of them, and a cache. That leaves some memory to spare, for the context and snapshots.
Placement with_faster_offload(const Planner& planner, Placement placement);

/// Gives the cache whatever memory is still to spare, unless its size is stated.
Placement with_full_expert_cache(const Planner& planner, Placement placement);

}  // namespace trivet
