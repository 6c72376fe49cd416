#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace trivet {

/// The ids of a step's tokens, in host memory.
struct StepTokens {
  /// How many of the ids before each run a step carries.
  static constexpr int kPreceding = 7;
  /// Stands for the positions before a sequence's start.
  static constexpr int32_t kNone = -1;

  std::span<const int32_t> ids;
  std::span<const int32_t> run_starts;  ///< as in RaggedBatch
  std::span<const int32_t> preceding;   ///< [runs][kPreceding], the latest last

  /// The id that comes `back` positions before a token of a run.
  int32_t before(int run, int token, int back) const {
    const int offset = token - back - run_starts[run];
    return offset >= 0 ? ids[token - back] : preceding[(run + 1) * kPreceding + offset];
  }
};

/// A table that is too large to load. Before each step, the host reads a row for each token from the file.
class TokenLookup {
 public:
  virtual ~TokenLookup() = default;

  virtual int width() const = 0;
  /// Differs between tables. It takes the place of a hash of the rows, which are never all read.
  virtual std::string version() const = 0;
  /// Writes [tokens][width()]. Throws if the file is damaged or has changed.
  virtual void read(const StepTokens& tokens, float* rows) const = 0;
};

}  // namespace trivet
