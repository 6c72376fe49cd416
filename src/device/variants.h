#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "device/device.h"

namespace trivet {

using KernelRole = KernelVariant::Role;

/// The roles whose variants `trivet tune` times. The others have one variant, which is used if it is right.
inline constexpr std::array kTunedRoles{KernelRole::DecodeMatvec, KernelRole::PromptMatmul,
                                        KernelRole::PromptAttention, KernelRole::DecodeAttention};

/// What users and files call the kernel that no variant replaces.
inline constexpr std::string_view kPortable = "portable";

/// A role's name for users, such as "decode matvec".
std::string_view role_name(KernelRole role);

/// Throws an Error that lists the choices, if none of `variants` has this name.
size_t index_of_variant(const std::vector<KernelVariant>& variants, std::string_view name);

/// False if TRIVET_KERNELS is set, and does not name the variant.
bool environment_allows(std::string_view variant);

/// What TRIVET_GRAPHS asks for, if it is set. Throws unless that is "on" or "off".
std::optional<bool> graphs_from_environment();

/// The variants to use, for all roles together, the first choice first: those that TRIVET_KERNELS names, or
/// else each role's tuned winner and then the preferred ones.
std::vector<KernelVariant> in_order_of_choice(const std::vector<KernelVariant>& offered,
                                              const std::map<KernelRole, std::string>& winners = {});

}  // namespace trivet
