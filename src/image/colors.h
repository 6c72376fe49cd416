#pragma once

#include <cstdint>
#include <memory>

#include "image/formats/decoder.h"

namespace trivet {

/// Turns a decoder's rows into what a screen shows on a white page.
class ColorConverter {
 public:
  /// As browsers do, it ignores an ICC profile that is damaged or is for other channels than the pixels have.
  explicit ColorConverter(const ImageHeader& header);

  /// Leaves sRGB in the first three bytes of each pixel.
  void convert(uint8_t* row) const;

 private:
  int width_;
  bool is_cmyk_;
  /// Null without a profile.
  std::unique_ptr<void, void (*)(void*)> transform_;
};

}  // namespace trivet
