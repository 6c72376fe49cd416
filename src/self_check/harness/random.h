// Seeded data that is the same with every standard library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "ops/ops.h"

namespace trivet {

/// Weights in their file form, in host memory.
struct StoredMatrix {
  TensorType type = TensorType::F32;
  int rows = 0;
  int columns = 0;
  std::vector<std::byte> bytes;

  Matrix view() const { return {bytes.data(), type, rows, columns}; }
};

/// Changes one token's activations, which start as normal values.
using RowEdit = std::function<void(int token, std::span<float> x)>;

class Random {
 public:
  explicit Random(uint64_t seed = 1) : state_(seed) {}

  uint64_t bits();
  int below(int limit);
  float uniform(float low, float high);

  /// Bell-shaped values around zero. None exceeds 3.5 times `deviation`.
  std::vector<float> normals(size_t count, float deviation = 1);
  /// `count` rows of `normals`, each changed by `edit` if there is one.
  std::vector<float> rows(int count, size_t columns, const RowEdit& edit = {});

  /// Factors that differ from each other and from 1, as a norm's weights do.
  std::vector<float> gains(size_t count);

  /// Valid blocks in which every code and group scale occurs, with scales of both signs. The product
  /// with a vector of `normals` is of the order of 1.
  StoredMatrix matrix(TensorType type, int rows, int columns);

  template <class T>
  void shuffle(std::vector<T>& values) {
    for (int i = static_cast<int>(values.size()); i > 1; --i) std::swap(values[i - 1], values[below(i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace trivet
