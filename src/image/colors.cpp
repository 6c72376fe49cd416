#include "image/colors.h"

#include <lcms2.h>

namespace trivet {
namespace {

cmsHTRANSFORM transform_to_srgb(const ImageHeader& header) {
  using Profile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;
  if (header.profile.empty()) return nullptr;
  const Profile stated(
      cmsOpenProfileFromMem(header.profile.data(), static_cast<cmsUInt32Number>(header.profile.size())),
      &cmsCloseProfile);
  const Profile srgb(cmsCreate_sRGBProfile(), &cmsCloseProfile);
  if (stated == nullptr || srgb == nullptr) return nullptr;
  return cmsCreateTransform(stated.get(), header.is_cmyk ? TYPE_CMYK_8_REV : TYPE_RGBA_8, srgb.get(),
                            TYPE_RGBA_8, INTENT_PERCEPTUAL, 0);
}

/// The product of two fractions of 255.
uint8_t times_fraction(int value, int fraction) {
  return static_cast<uint8_t>((value * fraction + UINT8_MAX / 2) / UINT8_MAX);
}

}  // namespace

ColorConverter::ColorConverter(const ImageHeader& header)
    : width_(header.size.width),
      is_cmyk_(header.is_cmyk),
      transform_(transform_to_srgb(header), &cmsDeleteTransform) {}

void ColorConverter::convert(uint8_t* row) const {
  // The transform leaves the fourth byte as it is.
  if (transform_ != nullptr) cmsDoTransform(transform_.get(), row, row, width_);
  if (transform_ != nullptr && is_cmyk_) return;
  for (uint8_t* pixel = row; pixel != row + kDecodedChannels * width_; pixel += kDecodedChannels) {
    const int fourth = pixel[Image::kChannels];
    if (fourth == UINT8_MAX) continue;
    for (int i = 0; i < Image::kChannels; ++i) {
      pixel[i] = is_cmyk_ ? times_fraction(pixel[i], fourth)
                          : UINT8_MAX - times_fraction(UINT8_MAX - pixel[i], fourth);
    }
  }
}

}  // namespace trivet
