#include "image/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace trivet {
namespace {

/// The fraction bits of a weight. A sum of 8-bit values then fits in 32 bits, with room for overshoot.
constexpr int kWeightBits = 22;
constexpr int32_t kHalfLevel = 1 << (kWeightBits - 1);

int radius_of(ResizeFilter filter) {
  return filter == ResizeFilter::Bilinear ? 1 : filter == ResizeFilter::Bicubic ? 2 : 3;
}

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

double filter_at(ResizeFilter filter, double x) {
  if (x >= radius_of(filter)) return 0;
  if (filter == ResizeFilter::Bilinear) return 1 - x;
  if (filter == ResizeFilter::Lanczos) return sinc(x) * sinc(x / 3);
  // Catmull-Rom.
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
}

/// The consecutive pixels that make one new pixel, along one axis.
struct Taps {
  int first = 0;
  std::vector<int32_t> weights;
};

std::vector<Taps> taps_for(int old_length, int new_length, ResizeFilter filter) {
  const double step = static_cast<double>(old_length) / new_length;
  const double stretch = std::max(step, 1.0);
  const double reach = radius_of(filter) * stretch;
  std::vector<Taps> all(new_length);
  std::vector<double> exact;
  for (int i = 0; i < new_length; ++i) {
    const double center = (i + 0.5) * step;
    all[i].first = static_cast<int>(std::max(std::lround(center - reach), 0L));
    exact.clear();
    for (int j = all[i].first; j < std::min<int64_t>(std::lround(center + reach), old_length); ++j)
      exact.push_back(filter_at(filter, std::abs(j + 0.5 - center) / stretch));
    const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
    for (const double weight : exact)
      all[i].weights.push_back(static_cast<int32_t>(std::lround(std::ldexp(weight / total, kWeightBits))));
  }
  return all;
}

uint8_t to_level(int32_t sum) {
  return static_cast<uint8_t>(std::clamp((sum + kHalfLevel) >> kWeightBits, 0, UINT8_MAX));
}

Image with_width(const Image& image, int width, ResizeFilter filter) {
  const std::vector<Taps> columns = taps_for(image.size.width, width, filter);
  Image result({width, image.size.height});
  uint8_t* out = result.values.data();
  for (int y = 0; y < image.size.height; ++y) {
    for (const auto& [first, weights] : columns) {
      const uint8_t* value = image.at(first, y);
      std::array<int32_t, Image::kChannels> sums{};
      for (const int32_t weight : weights) {
        for (int32_t& sum : sums) sum += weight * *value++;
      }
      for (const int32_t sum : sums) *out++ = to_level(sum);
    }
  }
  return result;
}

Image with_height(const Image& image, int height, ResizeFilter filter) {
  Image result({image.size.width, height});
  std::vector<int32_t> sums(size_t{Image::kChannels} * image.size.width);
  uint8_t* out = result.values.data();
  for (const auto& [first, weights] : taps_for(image.size.height, height, filter)) {
    std::ranges::fill(sums, 0);
    const uint8_t* value = image.at(0, first);
    for (const int32_t weight : weights) {
      for (int32_t& sum : sums) sum += weight * *value++;
    }
    out = std::ranges::transform(sums, out, to_level).out;
  }
  return result;
}

}  // namespace

Image resize(Image image, Extent size, ResizeFilter filter) {
  // Widening a tall strip first would make it far larger than either size.
  constexpr int kLargestDetour = 16;
  if (Extent{size.width, image.size.height}.area() > kLargestDetour * (image.size.area() + size.area()))
    image = with_height(image, size.height, filter);
  if (image.size.width != size.width) image = with_width(image, size.width, filter);
  if (image.size.height != size.height) image = with_height(image, size.height, filter);
  return image;
}

Image crop(const Image& image, int x, int y, Extent size) {
  Image part(size);
  for (int row = 0; row < size.height; ++row)
    std::copy_n(image.at(x, y + row), Image::kChannels * size.width, part.at(0, row));
  return part;
}

}  // namespace trivet
