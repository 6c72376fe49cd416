#include "backends/cpu/gpu_chunks.h"

#include "base/half.h"
#include "kernels/formats/formats.h"

namespace trivet::cpu {

/// A kernels::Thread on the host. It defines only the primitives that format traits call.
struct DecodingThread {
  static constexpr int kLanes = 1;
  static constexpr int kMatvecThreads = 1;
  static constexpr int kLoadRegisters = 1;

  static kernels::Words4 stream(const kernels::Words4* words) { return *words; }
  static kernels::Floats2 unpack_f16(uint32_t word) {
    return {{half_to_float(static_cast<uint16_t>(word)), half_to_float(static_cast<uint16_t>(word >> 16))}};
  }

  int id() const;
  kernels::Grid group() const;
  std::byte* local() const;
  void barrier() const;
  void local_barrier() const;
  uint32_t shuffle_xor(uint32_t word, int distance) const;
  int count(int* counter) const;
  void wait_for_previous() const;
  static void prefetch(const std::byte* memory, int bytes);
  static int dot4(uint32_t a, uint32_t b, int sum);
  static uint32_t pack_f16(float low, float high);
  static float fma(float a, float b, float c);
  static float max(float a, float b);
  static float divide(float a, float b);
  static float exp2(float x);
  static float rsqrt(float x);
  static kernels::Floats2 cos_sin(float angle);
};

void decode_gpu_chunks(TensorType type, const std::byte* row, int chunks, int first,
                       std::span<DecodedChunk> decoded) {
  kernels::with_format(type, [&]<class Format>([[maybe_unused]] Format format) {
    if constexpr (kernels::Quantized<Format>) {
      for (int index = first; DecodedChunk & chunk : decoded) {
        const auto weights = format.template decode<DecodingThread>(
            format.template load<DecodingThread>(row, chunks, index), index);
        chunk = {weights.words, {weights.scale(0), weights.scale(1)}, {weights.offset(0), weights.offset(1)}};
        ++index;
      }
    }
  });
}

size_t gpu_row_stride(TensorType type, int columns) { return kernels::packed_row_bytes(type, columns); }

}  // namespace trivet::cpu
