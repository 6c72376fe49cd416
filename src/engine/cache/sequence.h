#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/cache/page_allocator.h"
#include "engine/plan/plan.h"
#include "text/token.h"

namespace trivet {

/// What an engine's sequences share. A page's or a slot's number means the same in every layer, on every
/// device.
struct SequenceRoom {
  explicit SequenceRoom(const Plan& plan);

  /// Whether the model has recurrent state or a window cache, which lie in slots.
  bool has_slots;
  /// How many of the last tokens can be taken back out of a slot.
  int rewind;
  PageAllocator pages;
  PageAllocator slots;
  /// Every snapshot holds a copy, so its use count tells how many there are, however many sequences share
  /// them.
  std::shared_ptr<const int> snapshot_counter = std::make_shared<const int>();
};

/// The tokens that an engine has evaluated for one text, and where it keeps what it remembers of them.
/// It does not outlive its engine.
class Sequence {
 public:
  Sequence(Sequence&& other) noexcept;
  Sequence& operator=(Sequence&& other) = delete;
  ~Sequence() { truncate(0); }

  int size() const { return static_cast<int>(tokens_.size()); }
  std::span<const Token> tokens() const { return tokens_; }
  std::span<const int32_t> pages() const { return pages_; }
  int slot() const { return slot_; }

  /// Forgets all but the first `size` tokens. A slot cannot be wound back far, so with one the sequence may
  /// return to the last point before that at which Engine::save was called, or to its start.
  void truncate(int size);
  /// Forgets from the first token on which it differs from `tokens`, as `truncate` does.
  void keep_common_prefix(std::span<const Token> tokens);

  /// Another sequence with the first `size` tokens, or with as many of them as a snapshot has if the model
  /// has slots. The two share pages until one of them writes there. It takes no slot until it goes on.
  Sequence fork(int size) const;
  /// The size that such a fork would have.
  int reach(int size) const;
  bool has_snapshot() const { return !snapshots_.empty(); }

  bool holds_slot() const { return room_->has_slots && slot_ >= 0; }
  /// Whether it holds a slot with which `truncate` can stop at `size`, without a snapshot.
  bool can_rewind_slot_to(int size) const;
  /// Returns to its last snapshot, or to its start, and frees its slot for another sequence.
  void release_slot();

  /// How many free pages it takes to go on by so many tokens.
  int pages_needed_for(int more_tokens) const;

 private:
  friend class Engine;

  /// The slot's bytes when the sequence had `size` tokens, for each stage.
  struct Snapshot {
    int size = 0;
    int furthest = 0;
    std::vector<std::vector<std::byte>> stages;
    std::shared_ptr<const int> counter;
  };

  explicit Sequence(SequenceRoom& room);
  bool must_copy_last_page() const;
  bool needs_slot() const { return slot_ < 0; }
  /// Allocates what `append` will need, so that it cannot fail.
  void reserve(size_t more_tokens);
  void return_to_last_snapshot();
  void append(std::span<const Token> tokens);
  /// With their pages, and without regard to the slot.
  void drop_tokens_after(int size);

  SequenceRoom* room_;
  std::vector<Token> tokens_;
  std::vector<int32_t> pages_;
  /// Always 0 in a model without slots.
  int slot_;
  /// The most tokens that the slot has seen.
  int furthest_ = 0;
  std::vector<std::shared_ptr<const Snapshot>> snapshots_;
  /// The slot has yet to be set to the last snapshot, or to be cleared if there is none.
  bool slot_is_stale_ = true;
};

}  // namespace trivet
