// Moves evenly spaced values of type F32, F16 or BF16 to and from vectors.
#pragma once

#include <algorithm>
#include <array>

#include "backends/cpu/kernels/narrow_floats.h"
#include "backends/cpu/simd/math.h"
#include "ops/recurrent_runs.h"

namespace trivet::cpu {

/// `count` values of an array, from `first` on and `stride` apart.
struct StridedValues {
  TensorType type = TensorType::F32;
  int64_t first = 0;
  int count = 0;
  int64_t stride = 1;

  /// The values from `index` on. Lanes past the end are zero.
  Floats read(const void* data, int index) const {
    if (type == TensorType::F32) return gather<Floats>(static_cast<const float*>(data), index);
    return load_narrow(type, gather<Shorts>(static_cast<const uint16_t*>(data), index).data());
  }

  void write(void* data, int index, Floats values) const {
    if (type == TensorType::F32) return scatter(values, static_cast<float*>(data), index);
    Shorts shorts;
    store_narrow(type, values, shorts.data());
    scatter(shorts, static_cast<uint16_t*>(data), index);
  }

  int vectors() const { return ceil_div(count, kLanes); }

  void read_all(const void* data, Floats* to) const {
    for (int i = 0; i < vectors(); ++i) to[i] = read(data, i * kLanes);
  }

  void write_all(void* data, const Floats* from) const {
    for (int i = 0; i < vectors(); ++i) write(data, i * kLanes, from[i]);
  }

 private:
  using Shorts = std::array<uint16_t, kLanes>;

  template <class Vector, class Value>
  Vector gather(const Value* data, int index) const {
    const Value* from = data + first + index * stride;
    if (stride == 1 && index + kLanes <= count) return load<Vector>(from);
    Vector vector{};
    for (int lane = 0; lane < std::min(kLanes, count - index); ++lane) vector[lane] = from[lane * stride];
    return vector;
  }

  template <class Vector, class Value>
  void scatter(const Vector& vector, Value* data, int index) const {
    Value* to = data + first + index * stride;
    if (stride == 1 && index + kLanes <= count) return store(vector, to);
    for (int lane = 0; lane < std::min(kLanes, count - index); ++lane) to[lane * stride] = vector[lane];
  }
};

}  // namespace trivet::cpu
