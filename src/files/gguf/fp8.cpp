#include "files/gguf/fp8.h"

#include <array>
#include <cmath>
#include <cstring>

#include "base/half.h"

namespace trivet {
namespace {

/// E4M3 has a sign, four bits of exponent with a bias of 7, and three of mantissa. It has no infinity, and
/// all ones are NaN.
float fp8_value(int bits) {
  const int exponent = (bits >> 3) & 15;
  const auto mantissa = static_cast<float>(bits & 7);
  if ((bits & 0x7F) == 0x7F) return NAN;
  const float magnitude = exponent == 0 ? std::ldexp(mantissa, -9) : std::ldexp(8 + mantissa, exponent - 10);
  return (bits & 0x80) != 0 ? -magnitude : magnitude;
}

std::array<uint16_t, 256> f16_of_each_fp8() {
  std::array<uint16_t, 256> table{};
  for (int bits = 0; bits < std::ssize(table); ++bits) table[bits] = float_to_half(fp8_value(bits));
  return table;
}

}  // namespace

Tensor fp8_as_f16(const Tensor& bytes) {
  Tensor view = bytes;
  view.type = TensorType::F16;
  view.make_rows = [bytes](int64_t first, int64_t count, std::byte* out) {
    static const std::array<uint16_t, 256> table = f16_of_each_fp8();
    std::vector<std::byte> scratch;
    for (const std::byte value : bytes.read_rows(first, count, scratch)) {
      std::memcpy(out, &table[std::to_integer<size_t>(value)], sizeof(uint16_t));
      out += sizeof(uint16_t);
    }
  };
  return view;
}

}  // namespace trivet
