#pragma once

#include <span>
#include <string_view>

#include "models/family.h"

namespace trivet {

std::span<const Family> families();
/// Null if no family has it.
const Architecture* find_architecture(std::string_view name);

}  // namespace trivet
