#pragma once

#include <span>

#include "models/family.h"

namespace trivet {

std::span<const Family> families();

}  // namespace trivet
