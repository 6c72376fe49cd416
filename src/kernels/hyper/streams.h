// How a thread reads and writes the streams. It holds kValues neighbouring columns of all of them.
//
// There are two forms: FourStreams is fast, and AnyStreams takes every count, width, type and alignment.
#pragma once

#include "kernels/elements.h"
#include "kernels/vectors.h"
#include "ops/hyper.h"

namespace trivet::kernels::hyper {

/// Four streams whose rows, and whose gates, are aligned to 16 bytes.
template <Thread T, TensorType kType>
struct FourStreams {
  static constexpr int kCapacity = 4;
  static constexpr int kValues = 8;
  static constexpr int kValueBytes = value_bytes(kType);
  using Values = Floats8;
  using Stored = std::array<Words4, kValueBytes / 2>;
  using Floats = Floats4;  ///< f32 values that come in one load

  static constexpr int count = 4;
  int width;

  constexpr explicit FourStreams(const HyperShape& shape) : width(shape.width) {}

  static TRIVET_DEVICE Stored load(const void* array, int64_t index) {
    return *reinterpret_cast<const Stored*>(static_cast<const std::byte*>(array) + index * kValueBytes);
  }

  /// Copies word by word: nvcc may split a copy of the whole array into scalar stores.
  static TRIVET_DEVICE void store(const Stored& stored, void* array, int64_t index) {
    auto* words = reinterpret_cast<Words4*>(static_cast<std::byte*>(array) + index * kValueBytes);
#pragma unroll
    for (int i = 0; i < kValueBytes / 2; ++i) {
      words[i] = {stored[i][0], stored[i][1], stored[i][2], stored[i][3]};
    }
  }

  static TRIVET_DEVICE void prefetch(const void* array, int64_t index, int values) {
    T::prefetch(static_cast<const std::byte*>(array) + index * kValueBytes, values * kValueBytes);
  }

  static TRIVET_DEVICE Values widen(const Stored& stored) {
    Values values;
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      if constexpr (kType == TensorType::F32) {
        values[i] = std::bit_cast<float>(stored[i / 4][i % 4]);
      } else if constexpr (kType == TensorType::F16) {
        values[i] = T::unpack_f16(stored[0][i / 2])[i % 2];
      } else {
        values[i] =
            std::bit_cast<float>(i % 2 == 0 ? stored[0][i / 2] << 16 : stored[0][i / 2] & 0xFFFF0000U);
      }
    }
    return values;
  }

  static TRIVET_DEVICE Stored narrow(const Values& values) {
    Stored stored;
#pragma unroll
    for (int i = 0; i < 2 * kValueBytes; ++i) {
      if constexpr (kType == TensorType::F32) {
        stored[i / 4][i % 4] = std::bit_cast<uint32_t>(values[i]);
      } else {
        stored[0][i] = narrow_pair<T>(values[2 * i], values[2 * i + 1], kType);
      }
    }
    return stored;
  }

  /// From an array of any of the three types.
  static TRIVET_DEVICE Values read(const void* array, TensorType type, int64_t index) {
    using F32 = FourStreams<T, TensorType::F32>;
    if (type == TensorType::F32) return F32::widen(F32::load(array, index));
    const auto stored = FourStreams<T, TensorType::F16>::load(array, index);
    return type == TensorType::F16 ? unpack_f16<T>(stored[0])
                                   : FourStreams<T, TensorType::BF16>::widen(stored);
  }

  /// One gate for each stream.
  static TRIVET_DEVICE Floats4 gate_row(const float* gates, int64_t row) {
    return reinterpret_cast<const Floats4*>(gates)[row];
  }
};

template <Thread T>
struct AnyStreams {
  static constexpr int kCapacity = HyperShape::kMaxCount;
  static constexpr int kValues = 1;
  using Values = std::array<float, 1>;
  using Stored = uint32_t;
  using Floats = Pack<float, 1>;

  int count;
  int width;
  TensorType type;

  constexpr explicit AnyStreams(const HyperShape& shape)
      : count(shape.count), width(shape.width), type(shape.type) {}

  TRIVET_DEVICE Stored load(const void* array, int64_t index) const { return load_bits(array, type, index); }

  TRIVET_DEVICE void store(Stored stored, void* array, int64_t index) const {
    store_bits(array, type, index, stored);
  }

  /// Does nothing, since a prefetch needs aligned rows.
  static TRIVET_DEVICE void prefetch(const void* /*array*/, int64_t /*index*/, int /*values*/) {}

  TRIVET_DEVICE Values widen(Stored stored) const { return {kernels::widen<T>(stored, type)}; }
  TRIVET_DEVICE Stored narrow(const Values& values) const { return kernels::narrow<T>(values[0], type); }

  static TRIVET_DEVICE Values read(const void* array, TensorType array_type, int64_t index) {
    return {kernels::widen<T>(load_bits(array, array_type, index), array_type)};
  }

  TRIVET_DEVICE const float* gate_row(const float* gates, int64_t row) const { return gates + row * count; }
};

/// The form for prefetching f32 arrays. It prefetches only if `Form` does.
template <Thread T, class Form>
using FloatForm = std::conditional_t<Form::kValues == 1, Form, FourStreams<T, TensorType::F32>>;

/// A thread's values of one token, by stream. Loops over it run to kCapacity, so that it stays in registers.
template <class Form>
using StreamValues = std::array<typename Form::Stored, Form::kCapacity>;

/// Where a value lies in a sublayer's input or output.
template <class Form>
constexpr int64_t index_of(const Form& form, int token, int column) {
  return int64_t{token} * form.width + column;
}

template <class Form>
constexpr int64_t index_of(const Form& form, int token, int stream, int column) {
  return (int64_t{token} * form.count + stream) * form.width + column;
}

template <class Form>
TRIVET_DEVICE StreamValues<Form> load_streams(const Form& form, const void* streams, int token, int column) {
  StreamValues<Form> held{};
#pragma unroll
  for (int i = 0; i < Form::kCapacity; ++i) {
    if (i < form.count) held[i] = form.load(streams, index_of(form, token, i, column));
  }
  return held;
}

template <class Form>
TRIVET_DEVICE void store_streams(const Form& form, const StreamValues<Form>& held, void* streams, int token,
                                 int column) {
#pragma unroll
  for (int i = 0; i < Form::kCapacity; ++i) {
    if (i < form.count) form.store(held[i], streams, index_of(form, token, i, column));
  }
}

}  // namespace trivet::kernels::hyper
