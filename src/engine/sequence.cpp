#include "engine/sequence.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "device/ops.h"

namespace trivet {

PageAllocator::PageAllocator(int pages) : free_(pages) { std::iota(free_.rbegin(), free_.rend(), 0); }

int32_t PageAllocator::take() {
  const int32_t page = free_.back();
  free_.pop_back();
  return page;
}

Sequence::Sequence(PageAllocator& allocator, int context) : allocator_(&allocator) {
  tokens_.reserve(context);
  pages_.reserve(ceil_div(context, kPageTokens));
}

void Sequence::truncate(int size) {
  tokens_.resize(std::clamp(size, 0, this->size()));
  while (pages_.size() > ceil_div(tokens_.size(), kPageTokens)) {
    allocator_->give_back(pages_.back());
    pages_.pop_back();
  }
}

void Sequence::keep_common_prefix(std::span<const Token> tokens) {
  truncate(static_cast<int>(std::ranges::mismatch(tokens_, tokens).in1 - tokens_.begin()));
}

int Sequence::pages_needed_for(int more_tokens) const {
  return ceil_div(size() + more_tokens, kPageTokens) - static_cast<int>(pages_.size());
}

void Sequence::append(std::span<const Token> tokens) {
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  while (pages_needed_for(0) > 0) pages_.push_back(allocator_->take());
}

}  // namespace trivet
