// Runs of F32, F16 or BF16 values, as the hyper-connection kernels read and write them.
#pragma once

#include <algorithm>
#include <array>

#include "backends/cpu/kernels/narrow_floats.h"
#include "backends/cpu/simd/math.h"
#include "ops/hyper.h"

namespace trivet::cpu {

/// Neighbouring values as floats. Its last vector is filled with zeros.
class ValueRun {
 public:
  static constexpr int kCapacity = 512;

  int vectors() const { return (size_ + kLanes - 1) / kLanes; }
  Floats& operator[](int vector) { return vectors_[vector]; }
  Floats operator[](int vector) const { return vectors_[vector]; }

  void clear(int size) {
    size_ = size;
    std::fill_n(vectors_.begin(), vectors(), Floats{});
  }

  void read(const void* array, TensorType type, int64_t first, int size) {
    size_ = size;
    if (type == TensorType::F32) {
      vectors_[vectors() - 1] = Floats{};
      std::memcpy(vectors_.data(), static_cast<const float*>(array) + first, size * sizeof(float));
      return;
    }

    const uint16_t* from = static_cast<const uint16_t*>(array) + first;
    const int whole = size / kLanes;
    for (int i = 0; i < whole; ++i) vectors_[i] = load_narrow(type, from + i * kLanes);
    if (whole == vectors()) return;
    std::array<uint16_t, kLanes> rest{};
    std::copy(from + whole * kLanes, from + size, rest.begin());
    vectors_[whole] = load_narrow(type, rest.data());
  }

  void write(void* array, TensorType type, int64_t first) const {
    if (type == TensorType::F32) {
      std::memcpy(static_cast<float*>(array) + first, vectors_.data(), size_ * sizeof(float));
      return;
    }
    std::array<uint16_t, kCapacity> shorts;
    for (int i = 0; i < vectors(); ++i) store_narrow(type, vectors_[i], &shorts[i * kLanes]);
    std::memcpy(static_cast<uint16_t*>(array) + first, shorts.data(), size_ * sizeof(uint16_t));
  }

  void add(float factor, const ValueRun& other) {
    for (int i = 0, end = vectors(); i < end; ++i)
      vectors_[i] = multiply_add(splat(factor), other[i], vectors_[i]);
  }

  float sum_of_squares() const {
    Floats sum{};
    for (int i = 0; i < vectors(); ++i) sum = multiply_add(vectors_[i], vectors_[i], sum);
    return sum_of_lanes(sum);
  }

 private:
  std::array<Floats, kCapacity / kLanes> vectors_;
  int size_ = 0;
};

/// Calls `visit(first, size)` for each run of the columns from `begin` up to `end`.
template <class Visit>
void for_each_run(int begin, int end, Visit visit) {
  for (int first = begin; first < end; first += ValueRun::kCapacity) {
    visit(first, std::min(end - first, ValueRun::kCapacity));
  }
}

}  // namespace trivet::cpu
