#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace trivet {

/// Limits the memory that large request bodies take together. It outlives its reservations.
class BodyBudget {
 public:
  explicit BodyBudget(size_t bytes) : left_(bytes) {}

  /// Null if there is no room yet. Only one thread may call it, but any may destroy the result, which gives
  /// the bytes back.
  std::shared_ptr<void> reserve(size_t bytes) {
    if (bytes > left_) return nullptr;
    left_ -= bytes;
    return {this, [bytes](BodyBudget* budget) { budget->left_ += bytes; }};
  }

 private:
  std::atomic<size_t> left_;
};

}  // namespace trivet
