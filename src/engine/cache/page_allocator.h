#pragma once

#include <cstdint>
#include <vector>

namespace trivet {

/// Numbered places, each of which is free or has some holders.
class PageAllocator {
 public:
  explicit PageAllocator(int count);

  int free() const { return static_cast<int>(free_.size()); }
  bool is_shared(int32_t place) const { return holders_[place] > 1; }

  int32_t take();
  void share(int32_t place) { ++holders_[place]; }
  void give_back(int32_t place);

 private:
  std::vector<int32_t> free_;
  std::vector<int> holders_;
};

}  // namespace trivet
