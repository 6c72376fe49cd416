// Limits on work and memory. Chat templates and JSON schemas are untrusted, and a short one can demand any
// amount of both.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace trivet {

/// While it lives, limits the work that its thread may `spend` and the memory that it may lease. Budgets
/// nest, and all of them apply.
class Budget {
 public:
  /// `task` names the work in the error message.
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
