#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace trivet {

/// Hands out the numbers of a pool's pages or slots, and counts the references to each.
class PageAllocator {
 public:
  explicit PageAllocator(int count);

  int free() const { return static_cast<int>(free_.size()); }
  bool is_shared(int32_t page) const { return references_[page] > 1; }

  /// A page must be free. A page that was never used is taken only when no other is free, the lowest first.
  int32_t allocate();
  void share(int32_t page) { ++references_[page]; }
  void release(int32_t page);
  /// Makes the next pages come in rising order, so that copies of them join into long ones.
  void sort_free();

 private:
  std::vector<int32_t> free_;
  std::vector<int> references_;
};

/// Entries `first()` to `end()` of a page table. It holds a reference to each page that they name.
class PageList {
 public:
  explicit PageList(PageAllocator& allocator, int first = 0) : allocator_(&allocator), first_(first) {}
  PageList(PageList&& other) noexcept = default;
  PageList& operator=(PageList&& other) noexcept;
  ~PageList() { clear(); }

  int first() const { return first_; }
  int end() const { return first_ + size(); }
  int size() const { return static_cast<int>(pages_.size()); }
  std::span<const int32_t> pages() const { return pages_; }
  bool is_last_page_shared() const { return !pages_.empty() && allocator_->is_shared(pages_.back()); }
  /// Whether clearing the list would free a page.
  bool has_unshared_page() const;

  /// Another list with references to those of the entries `first` to `end` that this one has.
  PageList share(int first, int end) const;

  /// After this, growing to `size` entries cannot throw.
  void reserve(int size) { pages_.reserve(size); }
  /// Adds an entry with a newly allocated page.
  void grow();
  /// Gives the last entry a newly allocated page, and returns the one that it had.
  int32_t replace_last_page();
  void drop_first();
  /// Drops the entries from `end` on.
  void truncate(int end);
  void clear();

 private:
  PageAllocator* allocator_;
  int first_;
  std::vector<int32_t> pages_;
};

}  // namespace trivet
