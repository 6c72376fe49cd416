// How many snapshots a plan has room for, on the devices and on the host.
#pragma once

#include "engine/plan/placement.h"

namespace trivet {

/// Gives snapshots a small share of the devices' spare memory. This comes before a default context grows,
/// since that may take all the rest.
Placement with_first_snapshots(const Planner& planner, Placement placement);

/// Gives them what they can still use of the memory that a default context leaves. `usual` is the plan before
/// anything grew.
Placement with_more_snapshots(const Planner& planner, Placement placement, const Plan& usual);

/// The host gets those that the devices have no room for, within a share of its spare memory.
SnapshotPlan plan_snapshots(const Planner& planner, const Plan& plan);

}  // namespace trivet
