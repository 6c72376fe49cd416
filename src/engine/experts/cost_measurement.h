#pragma once

#include <optional>
#include <string>

#include "engine/experts/cpu_experts.h"
#include "engine/experts/expert_memory.h"
#include "self_check/expert_costs.h"

namespace trivet {

/// "the bus copies 12.0 GB/s of experts, and the CPU ...".
std::string describe_costs(const ExpertCosts& costs);
/// How to replace the device's stored costs.
std::string how_to_measure_again(const Device& device);

/// What the kernel cache has for this device and kind of expert, and for a CpuExperts::description.
std::optional<ExpertCosts> stored_costs(const Device& device, const std::string& cpu,
                                        const ExpertMemory& memory);

/// Without stored costs, measures them on the loaded experts and stores them. If they cannot be stored, the
/// defaults apply, since costs that changed from run to run would change the results too.
ExpertCosts stored_or_measured_costs(Stream& stream, CpuExperts& cpu, const ExpertMemory& memory);

}  // namespace trivet
