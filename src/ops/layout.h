#pragma once

#include <cstddef>

#include "ops/ops.h"

namespace trivet {

/// How a device arranges weights, cache pages and workspace. All of it is thread-safe host code, so that
/// memory can be planned before any is allocated.
class Layout {
 public:
  /// Rows pack independently in groups of this many: a matrix may be packed, or sliced, at any multiple.
  static constexpr int kRowGroup = 32;

  virtual ~Layout() = default;

  virtual size_t matrix_bytes(TensorType type, int rows, int columns) const = 0;

  /// Turns rows in their file form into `matrix_bytes(type, rows, columns)` bytes of the device's form.
  /// `packed` is aligned to 64 bytes.
  virtual void pack_rows(TensorType type, int rows, int columns, const std::byte* stored,
                         std::byte* packed) const = 0;

  /// The size of one page of a PagedCache.
  virtual size_t page_bytes(TensorType type, int kv_heads, int head_size) const = 0;

  virtual size_t workspace_bytes(const OpLimits& limits) const = 0;
};

}  // namespace trivet
