#pragma once

#include <cstddef>

#include "device/memory.h"
#include "ops/ops.h"

namespace trivet::kernels {

/// The device memory that ops pass between their own kernels.
struct Workspace {
  /// Matrix kernels read staged activations in whole tiles of at most this size.
  static constexpr int kTileTokens = 256;
  static constexpr int kTileColumns = 128;
  /// Limits for split-K and split attention: the work-groups that share results, and the bytes of all their
  /// partial results.
  static constexpr int kSplitGroups = 512;
  static constexpr size_t kPartialBytes = size_t{9} << 20;
  /// The segments that a row of logits is searched in.
  static constexpr int kSegments = 256;

  /// For `arrives_last`. They are zero when the ops are created, and each kernel leaves them so.
  int* counters = nullptr;
  /// `partials` and `scratch` hold nothing from one op to the next.
  std::byte* partials = nullptr;
  std::byte* scratch = nullptr;

  static Workspace in(const Span& memory);
  static Span counters_in(const Span& memory);
  static size_t bytes(const OpLimits& limits);
};

/// The most logits of a row that can lie in `count` of its segments.
constexpr int shortlist_capacity(int vocabulary, int count) {
  return (vocabulary / Workspace::kSegments + 1) * count;
}

}  // namespace trivet::kernels
