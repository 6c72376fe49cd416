// Templates and schemas come from strangers, and a short one can ask for any amount of time and memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace trivet {

/// While it lives, limits what its thread may `spend` and lease. Of several, each holds.
class Budget {
 public:
  /// `task` starts the message of a refusal.
  Budget(std::string_view task, int64_t most_work, int64_t most_bytes = INT64_MAX);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  int64_t work_spent() const { return work_; }

 private:
  friend void spend(size_t work);
  friend class Lease;

  std::string_view task_;
  int64_t most_work_;
  int64_t most_bytes_;
  int64_t work_ = 0;
  int64_t bytes_before_;
  Budget* outer_;
};

/// Throws if a Budget is used up. One unit of work is about as much as looking up a variable.
void spend(size_t work);
/// For a pass that copies or compares bytes.
inline void spend_on_bytes(size_t count) { spend(1 + count / 256); }
/// For a pass that looks at each character.
inline void spend_on_characters(size_t count) { spend(1 + count / 4); }

/// Counts memory against the thread's budgets while it lives. A copy counts again.
class Lease {
 public:
  Lease() = default;
  explicit Lease(size_t bytes) { grow(bytes); }
  Lease(const Lease& other) : Lease(other.bytes_) {}
  Lease(Lease&& other) noexcept;
  Lease& operator=(Lease other) noexcept;
  ~Lease();

  /// Throws if that is more than a Budget allows.
  void grow(size_t bytes);

 private:
  size_t bytes_ = 0;
};

}  // namespace trivet
