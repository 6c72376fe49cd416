#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace trivet {

/// Of an image in pixels, or of a grid in cells.
struct Extent {
  int width = 0;
  int height = 0;

  int64_t area() const { return int64_t{width} * height; }
  Extent times(int factor) const { return {width * factor, height * factor}; }
  Extent over(int divisor) const { return {width / divisor, height / divisor}; }
  bool operator==(const Extent&) const = default;
};

/// Opaque sRGB pixels of 8 bits a channel, row after row from the top.
struct Image {
  static constexpr int kChannels = 3;

  explicit Image(Extent extent) : size(extent), values(static_cast<size_t>(extent.area()) * kChannels) {}

  uint8_t* at(int x, int y) { return &values[offset(x, y)]; }
  const uint8_t* at(int x, int y) const { return &values[offset(x, y)]; }

  Extent size;
  std::vector<uint8_t> values;

 private:
  size_t offset(int x, int y) const { return (static_cast<size_t>(y) * size.width + x) * kChannels; }
};

}  // namespace trivet
