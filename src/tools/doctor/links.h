#pragma once

#include <span>

#include "device/device.h"
#include "tools/doctor/finding.h"

namespace trivet {

/// Tests and times the link between each pair of devices: through the host, and with `peer_copies` also
/// directly.
Findings examine_links(std::span<Device* const> devices, bool peer_copies);

}  // namespace trivet
