#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

namespace trivet {

/// An inclusive range of counts.
struct Count {
  static constexpr int kUnlimited = INT32_MAX;

  int least = 0;
  int most = kUnlimited;

  bool is_empty() const { return least > most; }
  bool allows(int64_t count) const { return count >= least && count <= most; }
  void narrow(Count other) { *this = {std::max(least, other.least), std::min(most, other.most)}; }
  /// Increments a counter, saturating where the count no longer matters, so that matcher states repeat.
  int after(int count) const { return most == kUnlimited ? std::min(count + 1, least) : count + 1; }

  auto operator<=>(const Count&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace trivet
