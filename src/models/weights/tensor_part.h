#pragma once

#include <span>
#include <vector>

#include "files/model_file.h"

namespace trivet {

struct Range {
  int first = 0;
  int count = 0;

  Range times(int factor) const { return {first * factor, count * factor}; }
  bool operator==(const Range&) const = default;
};

/// Which rows and columns to take, in order. An empty list takes all. Columns are cut between the blocks of
/// the tensor's format.
struct Cut {
  std::vector<Range> rows;
  std::vector<Range> columns;

  bool operator==(const Cut&) const = default;
};

/// Some of a tensor, seen as a matrix of its own.
struct TensorPart {
  const Tensor* tensor = nullptr;
  Cut cut;

  int rows() const;
  int columns() const;
  /// Rows in their file form: a view of `scratch`, or of a tensor that is held in memory.
  std::span<const std::byte> read_rows(int first, int count, std::vector<std::byte>& scratch) const;
  std::vector<float> to_floats() const;

  bool operator==(const TensorPart&) const = default;
};

}  // namespace trivet
