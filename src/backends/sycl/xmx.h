// Intel's matrix units, as cl_intel_subgroup_matrix_multiply_accumulate offers them.
//
// A sub-group of the native width, 8 or 16, adds A * B to 8 rows of sums. A is a band of 8 x 16 F16 values
// that the lanes share: each holds 16 / width neighbouring columns of every row. Of B, and of the sums, each
// lane holds one column. So a lane has a whole fragment to itself, and a tile takes two instructions.
#pragma once

#include "backends/sycl/thread.h"
#include "kernels/matrix/unit.h"

namespace trivet::sycl_backend {

template <class Value, int kCount = 8>
using Vector __attribute__((ext_vector_type(kCount))) = Value;

}  // namespace trivet::sycl_backend

// Outside any namespace, these have the linker names of the OpenCL C functions.
SYCL_EXTERNAL trivet::sycl_backend::Vector<float> intel_sub_group_f16_f16_matrix_mad_k16(
    trivet::sycl_backend::Vector<int> a, trivet::sycl_backend::Vector<int> b,
    trivet::sycl_backend::Vector<float> sums);
SYCL_EXTERNAL trivet::sycl_backend::Vector<float> intel_sub_group_f16_f16_matrix_mad_k16(
    trivet::sycl_backend::Vector<short> a, trivet::sycl_backend::Vector<int> b,
    trivet::sycl_backend::Vector<float> sums);

namespace trivet::sycl_backend {

/// Uses large GRF mode, since the sums alone would fill the 128 registers that a lane has by default.
template <int kWidth>
struct XmxThread : BasicThread<XmxThread<kWidth>, kWidth> {
  static constexpr bool kLargeRegisters = true;
  static constexpr bool kChoosesByWords = true;
};

struct Dpas {
  /// One block read, in which a lane gets every kLanes-th element: its share of each row.
  template <class Share, kernels::Thread T>
  static Vector<Share> read([[maybe_unused]] const T& t, [[maybe_unused]] const std::byte* band) {
#ifdef __SYCL_DEVICE_ONLY__
    using Unsigned = std::make_unsigned_t<Share>;
    auto* shares = const_cast<Unsigned*>(reinterpret_cast<const Unsigned*>(band));
    const auto local =
        sycl::address_space_cast<sycl::access::address_space::local_space, sycl::access::decorated::yes>(
            shares);
    return __builtin_bit_cast(Vector<Share>, __spirv_SubgroupBlockReadINTEL<Vector<Unsigned>>(local.get()));
#else
    return {};
#endif
  }

  template <kernels::Thread T, class Band>
  static Vector<float> run(const T& /*t*/, Band a, Vector<int> b, Vector<float> sums) {
    return intel_sub_group_f16_f16_matrix_mad_k16(a, b, sums);
  }

  /// Converts four signed bytes to F16, times `scales` and plus `offsets`. Those two each hold one F16 value
  /// twice.
  ///
  /// Intel's compiler converts values one at a time, at seven instructions for each weight. So this is vISA,
  /// in which one instruction handles both F16 values of every lane's word. As an F16, the bits 0x6480 + byte
  /// equal 1152 + byte.
  template <int kWidth>
  static kernels::Words2 scale_codes([[maybe_unused]] uint32_t codes, [[maybe_unused]] uint32_t scales,
                                     [[maybe_unused]] uint32_t offsets) {
    kernels::Words2 weights{};
#ifdef __SPIR__
    // clang-format off
#define TRIVET_SCALE_CODES(f16s, bytes, first_byte, result)                                                \
  asm("{\n"                                                                                                  \
      ".decl CODES v_type=G type=b num_elts=" #bytes " alias=<%1,0>\n"                                       \
      ".decl SCALES v_type=G type=hf num_elts=" #f16s " alias=<%2,0>\n"                                    \
      ".decl OFFSETS v_type=G type=hf num_elts=" #f16s " alias=<%3,0>\n"                                   \
      ".decl RESULT v_type=G type=hf num_elts=" #f16s " alias=<%0,0>\n"                                    \
      ".decl BITS v_type=G type=w num_elts=" #f16s " align=GRF\n"                                          \
      ".decl VALUES v_type=G type=hf num_elts=" #f16s " alias=<BITS,0>\n"                                  \
      "add (M1_NM, " #f16s ") BITS(0,0)<1> CODES(0," #first_byte ")<4;2,1> 0x6480:w\n"                     \
      "add (M1_NM, " #f16s ") VALUES(0,0)<1> VALUES(0,0)<1;1,0> 0xe480:hf\n"                               \
      "mad (M1_NM, " #f16s ") RESULT(0,0)<1> VALUES(0,0)<1;1,0> SCALES(0,0)<1;1,0> OFFSETS(0,0)<1;1,0>\n"  \
      "}"                                                                                                    \
      : "=rw"(result)                                                                                        \
      : "rw"(codes), "rw"(scales), "rw"(offsets))
    // clang-format on
    if constexpr (kWidth == 8) {
      TRIVET_SCALE_CODES(16, 32, 0, weights[0]);
      TRIVET_SCALE_CODES(16, 32, 2, weights[1]);
    } else {
      TRIVET_SCALE_CODES(32, 64, 0, weights[0]);
      TRIVET_SCALE_CODES(32, 64, 2, weights[1]);
    }
#undef TRIVET_SCALE_CODES
#endif
    return weights;
  }
};

/// A lane's sums for a tile. As 16 separate floats, they would be copied to and from every instruction.
struct VectorSums {
  /// A proxy, since C++ cannot take a reference to a vector's element.
  struct Element {
    Vector<float>& band;
    int index;

    TRIVET_DEVICE operator float() const { return band[index]; }
    TRIVET_DEVICE void operator=(float value) const { band[index] = value; }
    TRIVET_DEVICE void operator*=(float value) const { band[index] *= value; }
    TRIVET_DEVICE void operator+=(float value) const { band[index] += value; }
  };

  Vector<float> first;
  Vector<float> second;

  TRIVET_DEVICE float operator[](int i) const { return (i < 8 ? first : second)[i % 8]; }
  TRIVET_DEVICE Element operator[](int i) { return {i < 8 ? first : second, i % 8}; }
};

/// Takes its instructions as a parameter, so that a device without them can run a stand-in.
template <int kWidth, class Instruction = Dpas, class LaneSums = VectorSums>
struct XmxUnit {
  static_assert(kWidth == 8 || kWidth == 16);

  using Layout = kernels::FragmentLayout<kWidth, 1, kWidth, kernels::kTileSide>;
  using Fragment = Vector<int>;
  using Sums = LaneSums;
  using Share = std::conditional_t<kWidth == 8, int, short>;
  using Tile = std::array<Vector<Share>, 2>;

  /// A band stores its lines one after another.
  struct Band {
    static constexpr int offset(int line, int half, int /*gap*/) { return 32 * line + 16 * half; }
  };

  static constexpr int kStack = 1;
  /// At width 8, a second loop for few tokens makes the compiler spill.
  static constexpr kernels::MatmulShape kMatmul{
      .sub_groups = 256 / kWidth, .row_pairs = 1, .tokens = 64, .skips_empty_tiles = kWidth == 16};

  /// A lane has registers for 128 outputs at width 16, and for 64 at width 8.
  static constexpr kernels::AttentionShape attention_shape(int head_size) {
    const int slices = ceil_div(head_size, 8 * kWidth);
    return {.sub_groups = 128 / kWidth,
            .keys = head_size > 128 ? 16 : 32,
            .keeps_queries_in_registers = false,
            .slices = slices};
  }

  template <kernels::Thread T>
  static TRIVET_DEVICE Fragment fragment(const T& /*t*/, const typename Layout::F16Words& f16s) {
    return __builtin_bit_cast(Fragment, f16s);
  }

  template <kernels::Thread T>
  static TRIVET_DEVICE Tile load(const T& t, const kernels::TileAddress& tile) {
    return {Instruction::template read<Share>(t, tile.first_band),
            Instruction::template read<Share>(t, tile.first_band + tile.band_stride)};
  }

  template <kernels::Thread T>
  static TRIVET_DEVICE void multiply(const T& t, const Tile& tile, const Fragment* fragment, Sums* sums) {
#pragma unroll
    for (int band = 0; band < 2; ++band) {
      Vector<float> own;
#pragma unroll
      for (int i = 0; i < 8; ++i) own[i] = (*sums)[8 * band + i];
      own = Instruction::run(t, tile[band], *fragment, own);
#pragma unroll
      for (int i = 0; i < 8; ++i) (*sums)[8 * band + i] = own[i];
    }
  }

  template <class Decoded>
  static TRIVET_DEVICE kernels::Words2 four_f16(const Decoded& weights, int i, float factor) {
    const auto twice = [&](float value) {
      return StandardThread<kWidth>::pack_f16(value * factor, value * factor);
    };
    return Instruction::template scale_codes<kWidth>(weights.words[i], twice(weights.scale(i / 4)),
                                                     twice(weights.offset(i / 4)));
  }
};

/// At width 16 the matmul needs the opposite of VectorSums: there the compiler copies vectors, but keeps
/// separate floats in place.
template <int kWidth, class Instruction = Dpas>
using XmxMatmulUnit =
    XmxUnit<kWidth, Instruction,
            std::conditional_t<kWidth == 8, VectorSums, std::array<float, kernels::kTileSide>>>;

}  // namespace trivet::sycl_backend
