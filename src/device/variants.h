#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "device/device.h"

namespace trivet {

using KernelRole = KernelVariant::Role;

inline constexpr std::array kKernelRoles{KernelRole::DecodeProduct, KernelRole::PromptProduct,
                                         KernelRole::PromptAttention};

/// What users and files call the kernel that no variant replaces.
inline constexpr std::string_view kPortable = "portable";

/// "decode product"
std::string_view role_name(KernelRole role);

/// The variants that TRIVET_KERNELS names, if it is set.
std::optional<std::vector<std::string>> variants_from_environment();

/// Throws an Error that lists the choices, if none of `variants` has this name.
size_t index_of_variant(const std::vector<KernelVariant>& variants, std::string_view name);

}  // namespace trivet
