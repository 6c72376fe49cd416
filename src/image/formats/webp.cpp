#include <webp/decode.h>
#include <webp/demux.h>

#include <vector>

#include "base/fail.h"
#include "image/formats/decoder.h"

namespace trivet {
namespace {

[[noreturn]] void refuse_webp() { fail("it is a WebP file that is damaged or cut short"); }

/// Of an animation, it gives the first frame.
class WebpDecoder final : public ImageDecoder {
 public:
  explicit WebpDecoder(std::string_view file)
      : data_{reinterpret_cast<const uint8_t*>(file.data()), file.size()},
        chunks_(WebPDemux(&data_), &WebPDemuxDelete) {
    if (chunks_ == nullptr) refuse_webp();
    header = {{static_cast<int>(WebPDemuxGetI(chunks_.get(), WEBP_FF_CANVAS_WIDTH)),
               static_cast<int>(WebPDemuxGetI(chunks_.get(), WEBP_FF_CANVAS_HEIGHT))},
              chunk("EXIF"),
              chunk("ICCP")};
    header.is_held_whole = true;
  }

  void decode(const OnRow& on_row) override {
    WebPIterator frame{};
    if (WebPDemuxGetFrame(chunks_.get(), 1, &frame) == 0) refuse_webp();
    const size_t stride = kDecodedChannels * header.size.width;
    std::vector<uint8_t> canvas(stride * header.size.height);
    const size_t start = frame.y_offset * stride + frame.x_offset * kDecodedChannels;
    if (WebPDecodeRGBAInto(frame.fragment.bytes, frame.fragment.size, &canvas.at(start),
                           canvas.size() - start, static_cast<int>(stride)) == nullptr)
      refuse_webp();
    for (int y = 0; y < header.size.height; ++y) on_row(&canvas[y * stride]);
  }

 private:
  std::string chunk(const char* name) const {
    WebPChunkIterator found{};
    if (WebPDemuxGetChunk(chunks_.get(), name, 1, &found) == 0) return {};
    return {found.chunk.bytes, found.chunk.bytes + found.chunk.size};
  }

  WebPData data_;
  std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks_;
};

}  // namespace

std::unique_ptr<ImageDecoder> open_webp(std::string_view file) { return std::make_unique<WebpDecoder>(file); }

}  // namespace trivet
