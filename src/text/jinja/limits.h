#pragma once

#include <cstddef>
#include <cstdint>

#include "base/fail.h"
#include "base/work_budget.h"

// A template comes with a downloaded file, so it must not be able to overflow the stack or loop for ever.
namespace trivet::jinja {

/// The longest real templates have some 20 KB.
constexpr size_t kMaxSourceBytes = size_t{1} << 20;
constexpr size_t kMaxNameLength = 256;
/// The nesting of tags and brackets in a template, and of lists and dictionaries in a value.
constexpr int kMaxNesting = 100;
/// The depth of tags, expressions and macro calls being evaluated at once.
constexpr int kMaxRecursion = 1000;
/// Loop passes and macro calls in one rendering.
constexpr int64_t kMaxSteps = 4'000'000;
/// The Budget of one rendering, as one step may work on large values, and many of them may be alive.
constexpr int64_t kMaxWork = 50'000'000;
constexpr int64_t kMaxLiveBytes = int64_t{512} << 20;
/// As in jinja2's sandbox.
constexpr int64_t kMaxRange = 100'000;
/// The size of the output and of any one value, in which each item counts as kItemBytes more than its text.
constexpr size_t kMaxBytes = size_t{64} << 20;
constexpr size_t kItemBytes = 64;
/// What a variable, a dictionary's entry or an object takes of the live bytes.
constexpr size_t kEntryBytes = 192;

/// Throws if `count` things of `bytes` each are more than one value may hold.
inline void check_size(size_t bytes, size_t count = 1) {
  if (bytes != 0 && count > kMaxBytes / bytes)
    fail("a text or a list is larger than {} MiB", kMaxBytes >> 20);
}

inline void check_nesting(int depth, int limit = kMaxNesting) {
  if (depth > limit) fail("the nesting is deeper than {} levels", limit);
}

/// Counts one level of recursion while it lives.
class Level {
 public:
  Level(int& depth, int limit) : depth_(depth) {
    check_nesting(depth + 1, limit);
    ++depth_;
  }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  ~Level() { --depth_; }

 private:
  int& depth_;
};

}  // namespace trivet::jinja
