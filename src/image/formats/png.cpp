#include <png.h>

#include <new>
#include <vector>

#include "base/fail.h"
#include "image/formats/decoder.h"

namespace trivet {
namespace {

[[noreturn]] void throw_png_error(png_structp /*state*/, png_const_charp message) {
  fail("it is a PNG file that cannot be decoded ({})", message);
}

void ignore_png_warning(png_structp /*state*/, png_const_charp /*message*/) {}

class PngDecoder final : public ImageDecoder {
 public:
  explicit PngDecoder(std::string_view file) : unread_(file) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() override { png_destroy_read_struct(&state_, &info_, nullptr); }

  void read_header() {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(state_, &unread_, read_bytes);
    // Compressed comments could take far longer to unpack than the pixels.
    png_set_keep_unknown_chunks(state_, PNG_HANDLE_CHUNK_NEVER,
                                reinterpret_cast<png_const_bytep>("zTXt\0iTXt"), 2);
    png_read_info(state_, info_);
    header.size = {static_cast<int>(png_get_image_width(state_, info_)),
                   static_cast<int>(png_get_image_height(state_, info_))};
    header.is_held_whole = png_get_interlace_type(state_, info_) != PNG_INTERLACE_NONE;
    png_bytep data = nullptr;
    png_uint_32 bytes = 0;
    if (png_get_eXIf_1(state_, info_, &bytes, &data) != 0) header.exif.assign(data, data + bytes);
    png_charp name = nullptr;
    int compression = 0;
    if (png_get_iCCP(state_, info_, &name, &compression, &data, &bytes) != 0)
      header.profile.assign(data, data + bytes);
  }

  void decode(const OnRow& on_row) override {
    png_set_expand(state_);
    png_set_scale_16(state_);
    png_set_gray_to_rgb(state_);
    png_set_add_alpha(state_, UINT8_MAX, PNG_FILLER_AFTER);
    const int passes = png_set_interlace_handling(state_);
    png_read_update_info(state_, info_);

    // The passes of an interlaced file each fill in some pixels of every row.
    const size_t row_bytes = png_get_rowbytes(state_, info_);
    const size_t stride = passes > 1 ? row_bytes : 0;
    std::vector<uint8_t> rows(row_bytes + stride * (header.size.height - 1));
    for (int pass = 1; pass <= passes; ++pass) {
      for (int y = 0; y < header.size.height; ++y) {
        png_read_row(state_, &rows[y * stride], nullptr);
        if (pass == passes) on_row(&rows[y * stride]);
      }
    }
  }

 private:
  static void read_bytes(png_structp state, png_bytep out, size_t count) {
    std::string_view& unread = *static_cast<std::string_view*>(png_get_io_ptr(state));
    if (count > unread.size()) png_error(state, "it is cut short");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(out), count));
  }

  std::string_view unread_;
  png_structp state_ =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_png_error, ignore_png_warning);
  png_infop info_ = png_create_info_struct(state_);
};

}  // namespace

std::unique_ptr<ImageDecoder> open_png(std::string_view file) {
  auto decoder = std::make_unique<PngDecoder>(file);
  decoder->read_header();
  return decoder;
}

}  // namespace trivet
