#pragma once

#include <cstdint>

namespace trivet {

using Token = int32_t;

constexpr Token kNoToken = -1;

}  // namespace trivet
