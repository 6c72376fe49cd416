#include "base/work_budget.h"

#include <utility>

#include "base/fail.h"

namespace trivet {
namespace {

thread_local Budget* innermost_budget = nullptr;
/// A lease may end on another thread, so only the change during a Budget's lifetime is meaningful.
thread_local int64_t leased_bytes = 0;

}  // namespace

Budget::Budget(std::string_view task, int64_t most_work, int64_t most_bytes)
    : task_(task),
      most_work_(most_work),
      most_bytes_(most_bytes),
      bytes_before_(leased_bytes),
      outer_(std::exchange(innermost_budget, this)) {}

Budget::~Budget() { innermost_budget = outer_; }

void spend(size_t work) {
  for (Budget* budget = innermost_budget; budget != nullptr; budget = budget->outer_) {
    budget->work_ += static_cast<int64_t>(work);
    if (budget->work_ > budget->most_work_)
      fail("{} takes more than the limit of {} units of work", budget->task_, budget->most_work_);
  }
}

Lease::Lease(Lease&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}

Lease& Lease::operator=(Lease other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

Lease::~Lease() { leased_bytes -= static_cast<int64_t>(bytes_); }

void Lease::grow(size_t bytes) {
  const int64_t total = leased_bytes + static_cast<int64_t>(bytes);
  for (const Budget* budget = innermost_budget; budget != nullptr; budget = budget->outer_) {
    if (total - budget->bytes_before_ > budget->most_bytes_)
      fail("{} takes more than the limit of {} MiB of memory", budget->task_, budget->most_bytes_ >> 20);
  }
  leased_bytes = total;
  bytes_ += bytes;
}

}  // namespace trivet
