#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/token.h"

namespace trivet {

/// The cache's free pages. A page number means the same slot in every layer, on every device.
class PageAllocator {
 public:
  explicit PageAllocator(int pages);

  int free_pages() const { return static_cast<int>(free_.size()); }
  int32_t take();
  void give_back(int32_t page) { free_.push_back(page); }

 private:
  std::vector<int32_t> free_;
};

/// The tokens that an engine has evaluated for one text, and the pages that hold their keys and values.
/// It does not outlive its engine.
class Sequence {
 public:
  Sequence(Sequence&& other) noexcept = default;
  Sequence& operator=(Sequence&& other) = delete;
  ~Sequence() { truncate(0); }

  int size() const { return static_cast<int>(tokens_.size()); }
  std::span<const Token> tokens() const { return tokens_; }
  std::span<const int32_t> pages() const { return pages_; }

  /// Forgets all but the first `size` tokens.
  void truncate(int size);
  /// Forgets from the first token on which it differs from `tokens`.
  void keep_common_prefix(std::span<const Token> tokens);

 private:
  friend class Engine;

  Sequence(PageAllocator& allocator, int context);
  int pages_needed_for(int more_tokens) const;
  void append(std::span<const Token> tokens);

  PageAllocator* allocator_;
  std::vector<Token> tokens_;
  std::vector<int32_t> pages_;
};

}  // namespace trivet
