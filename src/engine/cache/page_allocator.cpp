#include "engine/cache/page_allocator.h"

#include <numeric>

namespace trivet {

PageAllocator::PageAllocator(int count) : free_(count), holders_(count) {
  std::iota(free_.rbegin(), free_.rend(), 0);
}

int32_t PageAllocator::take() {
  const int32_t place = free_.back();
  free_.pop_back();
  holders_[place] = 1;
  return place;
}

void PageAllocator::give_back(int32_t place) {
  if (--holders_[place] == 0) free_.push_back(place);
}

}  // namespace trivet
