// A check builds its op twice: with host pointers for the reference, and with device pointers for the device.
#pragma once

#include <cmath>
#include <vector>

#include "ops/reference/estimate.h"
#include "ops/value_types.h"
#include "self_check/harness/op_harness.h"

namespace trivet {

enum class Side : uint8_t { Host, Device };

/// Places an op's inputs on one side. An empty array gives a null pointer.
struct Placer {
  OpHarness* harness = nullptr;  ///< null for the host, where inputs stay as they are

  template <class T>
  const T* operator()(const std::vector<T>& values) const {
    if (values.empty()) return nullptr;
    return harness != nullptr ? harness->input(values).data() : values.data();
  }

  Matrix operator()(const StoredMatrix& matrix) const {
    return harness != nullptr ? harness->input(matrix) : matrix.view();
  }
};

/// An array of F32, F16 or BF16 values on both the host and the device. Guard bytes surround it, so it may be
/// an output. A copy of the object shares the device's array.
class MirroredArray {
 public:
  /// The values start `shift` elements past an aligned address.
  MirroredArray(OpHarness& harness, const std::vector<float>& values, TensorType type = TensorType::F32,
                int shift = 0);

  /// Null for an empty array.
  template <class Value = void>
  Value* on(Side side, int64_t index = 0) {
    if (count_ == 0) return nullptr;
    std::byte* start = side == Side::Host ? host_.data() : device_.data();
    return reinterpret_cast<Value*>(start + (shift_ + index) * value_bytes(type_));
  }

  /// The host's values as exact estimates. A reference then overwrites those that its op writes.
  std::vector<reference::Estimate> unchanged() const;

  /// Copies the device's values to the host's array, and returns them.
  std::vector<float> download();

 private:
  std::vector<float> host_values() const;

  OpHarness* harness_;
  TensorType type_;
  int64_t count_;
  int64_t shift_;
  std::vector<std::byte> host_;
  DeviceArray<std::byte> device_;
};

/// NaNs to start an output with, so that a value that is never written fails the check.
inline std::vector<float> unwritten(size_t count) { return std::vector<float>(count, NAN); }

}  // namespace trivet
