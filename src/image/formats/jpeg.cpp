#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

// These two need <cstdio> first.
#include <jpeglib.h>

#include <jerror.h>

#include "base/fail.h"
#include "image/formats/decoder.h"

namespace trivet {
namespace {

/// Each scan of a progressive file costs a pass over the whole image. Encoders write about ten.
constexpr int kMaxJpegScans = 100;

/// libjpeg takes quadratic time to keep the segments of EXIF data and profiles. A real file has a few hundred
/// at most, and a video that a phone has appended may spell some more by chance.
void limit_jpeg_segments(std::string_view file) {
  constexpr int kMaxSegments = 10'000;
  int segments = 0;
  for (const std::string_view marker : {"\xFF\xE1", "\xFF\xE2"}) {
    for (size_t at = file.find(marker); at != std::string_view::npos; at = file.find(marker, at + 1)) {
      if (++segments > kMaxSegments)
        fail("it is a JPEG file with more than the limit of {} segments", kMaxSegments);
    }
  }
}

[[noreturn]] void throw_jpeg_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  fail("it is a JPEG file that cannot be decoded ({})", message.data());
}

/// libjpeg only warns where pixels are missing, and makes them grey. Its other warnings are of quirks that
/// cameras' files have.
void on_jpeg_message(j_common_ptr state, int /*level*/) {
  const int code = state->err->msg_code;
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
      code == JWRN_ARITH_BAD_CODE)
    throw_jpeg_error(state);
}

void limit_jpeg_scans(j_common_ptr state) {
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMaxJpegScans)
    fail("it is a progressive JPEG file with more than the limit of {} scans", kMaxJpegScans);
}

class JpegDecoder final : public ImageDecoder {
 public:
  JpegDecoder() {
    state_.err = jpeg_std_error(&errors_);
    errors_.error_exit = throw_jpeg_error;
    errors_.emit_message = on_jpeg_message;
    jpeg_create_decompress(&state_);
    state_.progress = &progress_;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() override { jpeg_destroy_decompress(&state_); }

  void read_header(std::string_view file) {
    constexpr int kExifMarker = JPEG_APP0 + 1;
    constexpr int kProfileMarker = JPEG_APP0 + 2;
    jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    for (const int marker : {kExifMarker, kProfileMarker}) jpeg_save_markers(&state_, marker, UINT16_MAX);
    jpeg_read_header(&state_, TRUE);
    header.is_cmyk = state_.out_color_space == JCS_CMYK;
    header.is_held_whole = jpeg_has_multiple_scans(&state_) != 0;
    if (!header.is_cmyk) state_.out_color_space = JCS_EXT_RGBA;
    scale_down(1);

    for (jpeg_saved_marker_ptr marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (marker->marker == kExifMarker && data.starts_with("Exif") && header.exif.empty())
        header.exif = data;
    }
    JOCTET* profile = nullptr;
    unsigned int bytes = 0;
    jpeg_read_icc_profile(&state_, &profile, &bytes);
    const std::unique_ptr<JOCTET, decltype(&std::free)> owner(profile, &std::free);
    header.profile.assign(profile, profile + bytes);
  }

  void shrink_towards(Extent least) override {
    for (const int divisor : {8, 4, 2, 1}) {
      scale_down(divisor);
      if (header.size.width >= least.width && header.size.height >= least.height) return;
    }
  }

  void decode(const OnRow& on_row) override {
    jpeg_start_decompress(&state_);
    std::vector<uint8_t> row(kDecodedChannels * state_.output_width);
    while (state_.output_scanline < state_.output_height) {
      JSAMPROW start = row.data();
      jpeg_read_scanlines(&state_, &start, 1);
      on_row(start);
    }
  }

 private:
  void scale_down(int divisor) {
    state_.scale_denom = divisor;
    jpeg_calc_output_dimensions(&state_);
    header.size = {static_cast<int>(state_.output_width), static_cast<int>(state_.output_height)};
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = limit_jpeg_scans};
  jpeg_decompress_struct state_{};
};

}  // namespace

std::unique_ptr<ImageDecoder> open_jpeg(std::string_view file) {
  limit_jpeg_segments(file);
  auto decoder = std::make_unique<JpegDecoder>();
  decoder->read_header(file);
  return decoder;
}

}  // namespace trivet
