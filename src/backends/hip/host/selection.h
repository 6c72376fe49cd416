// Decisions about AMD cards that need no HIP runtime, so that they can be tested anywhere.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace trivet::hip {

/// "gfx906" of "gfx906:sramecc+:xnack-". The code is built to run with or without such features.
std::string architecture_of(std::string_view target);

/// Whether the comma-separated `list` names the architecture.
bool is_among(std::string_view architecture, std::string_view list);

/// The name of the variant for an architecture's matrix units, or nothing if it has none.
std::string_view matrix_unit_of(std::string_view architecture);

/// Whether the architecture is an APU's. ROCm reports that itself only from release 6.2.
bool is_integrated(std::string_view architecture);

/// Whether an integrated GPU's `memory` is what the firmware set aside for it, which Linux does not count as
/// the host's. Otherwise the driver lends it pages of the host. `root` is that of the file system.
bool has_carve_out(const std::filesystem::path& root, std::string_view pci_address, uint64_t memory);

/// Why the runtime found no card and gave `answer`, with a remedy. `root` is that of the file system.
std::string explain_absence(const std::filesystem::path& root, std::string_view answer);

}  // namespace trivet::hip
