#include "engine/cache/page_allocator.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace trivet {

PageAllocator::PageAllocator(int count) : free_(count), references_(count) {
  std::iota(free_.rbegin(), free_.rend(), 0);
}

int32_t PageAllocator::allocate() {
  const int32_t page = free_.back();
  free_.pop_back();
  references_[page] = 1;
  return page;
}

void PageAllocator::release(int32_t page) {
  if (--references_[page] == 0) free_.push_back(page);
}

void PageAllocator::sort_free() {
  if (!std::ranges::is_sorted(free_, std::greater())) std::ranges::sort(free_, std::greater());
}

PageList& PageList::operator=(PageList&& other) noexcept {
  std::swap(allocator_, other.allocator_);
  std::swap(first_, other.first_);
  pages_.swap(other.pages_);
  other.clear();
  return *this;
}

bool PageList::has_unshared_page() const {
  return std::ranges::any_of(pages_, [&](int32_t page) { return !allocator_->is_shared(page); });
}

PageList PageList::share(int first, int end) const {
  first = std::clamp(first, first_, this->end());
  end = std::clamp(end, first, this->end());
  PageList shared(*allocator_, first);
  shared.pages_.assign(pages_.begin() + (first - first_), pages_.begin() + (end - first_));
  for (const int32_t page : shared.pages_) allocator_->share(page);
  return shared;
}

void PageList::grow() {
  pages_.emplace_back();  // This may throw, so it comes before the page is taken.
  pages_.back() = allocator_->allocate();
}

int32_t PageList::replace_last_page() {
  const int32_t old = std::exchange(pages_.back(), allocator_->allocate());
  allocator_->release(old);
  return old;
}

void PageList::drop_first() {
  allocator_->release(pages_.front());
  pages_.erase(pages_.begin());
  ++first_;
}

void PageList::truncate(int end) {
  for (; !pages_.empty() && this->end() > end; pages_.pop_back()) allocator_->release(pages_.back());
}

void PageList::clear() {
  truncate(0);
  first_ = 0;
}

}  // namespace trivet
