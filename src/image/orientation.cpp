#include "image/orientation.h"

#include <libexif/exif-data.h>

#include <memory>
#include <string_view>

namespace trivet {

Orientation Orientation::of_exif(std::string exif) {
  // libexif wants the block as JPEG stores it. PNG and WebP leave this start out.
  constexpr std::string_view kStart("Exif\0\0", 6);
  if (exif.empty()) return {};
  if (!exif.starts_with(kStart)) exif.insert(0, kStart);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()),
                              static_cast<unsigned int>(exif.size())),
      &exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort)) return {};
  const int code = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return {.transposes = code >= 5 && code <= 8,
          .mirrors_x = code == 2 || code == 3 || code == 6 || code == 7,
          .mirrors_y = code == 3 || code == 4 || code == 7 || code == 8};
}

}  // namespace trivet
