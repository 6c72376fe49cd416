#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/cache/snapshot_store.h"
#include "text/token.h"

namespace trivet {

/// The tokens that an engine has evaluated for one text, and its references to what the layers remember of
/// them: pages, window pages, a slot of recurrent state, and snapshots. It must not outlive its engine.
///
/// In a model that needs snapshots, a sequence is live while its slot and its window match its tokens.
/// Otherwise it is empty, or it is restored from its last snapshot when it is next evaluated.
class Sequence {
 public:
  Sequence(CachePools& pools, SnapshotStore& store);
  Sequence(Sequence&& other) noexcept;
  Sequence& operator=(Sequence&& other) = delete;
  ~Sequence() { truncate(0); }

  int size() const { return static_cast<int>(tokens_.size()); }
  /// With TokenRun::cache_keys in the places of input rows.
  std::span<const Token> tokens() const { return tokens_; }
  std::span<const int32_t> pages() const { return pages_.pages(); }
  const PageList& window() const { return window_; }
  /// Always 0 in a model that needs no snapshots.
  int slot() const { return slot_; }
  bool holds_slot() const { return pools_->needs_snapshots() && slot_ >= 0; }

  /// What RoPE adds to the positions of the next tokens. With M-RoPE, an image takes fewer positions than it
  /// has tokens. A fork starts with 0.
  int rope_shift() const { return rope_shift_; }
  void set_rope_shift(int shift) { rope_shift_ = shift; }

  /// Forgets all but the first `size` tokens. In a model that needs snapshots, it keeps only `reach(size)`
  /// tokens unless it `can_rewind_to(size)`. It copies nothing, and does not throw.
  void truncate(int size);
  /// Truncates at the first token that differs from `tokens`.
  void keep_common_prefix(std::span<const Token> tokens);
  /// Whether the sequence is live, and would still be with `size` tokens.
  bool can_rewind_to(int size) const;
  /// The most tokens, up to `size`, that the sequence can return to through its snapshots. That is all of
  /// them in a model that needs no snapshots.
  int reach(int size) const;

  /// Takes a snapshot, so that `truncate` and `fork` can return to the present size. Returns false if there
  /// is no room for one, which only costs evaluating tokens again.
  bool save(SnapshotUse use = SnapshotUse::Turn);
  /// Makes sure that after `more_tokens` are evaluated, `truncate` can return to the present size: by a
  /// snapshot if need be. Returns false if there is no room for one.
  bool prepare_to_rewind(int more_tokens);

  /// Another sequence with the first `reach(size)` tokens. The two share pages until one of them writes to
  /// one. The fork takes no slot until it is evaluated.
  Sequence fork(int size) const;
  /// For a cached sequence: returns to its last snapshot, frees its slot, and allows its snapshots to be
  /// evicted. From then on it can be forked, but not evaluated. A further call forgets the tokens whose
  /// snapshots were evicted meanwhile.
  void suspend();

  /// How many free pages it takes to add so many tokens.
  int pages_needed_for(int more_tokens) const;

  // These need EngineOptions::exports_cache. No step may be under way.

  /// The snapshots that later prompts are likely to start from, in ascending order of size.
  std::vector<SnapshotShape> lasting_snapshots() const;
  /// Copies the pages of these entries of the page table. Each takes Plan::page_bytes.
  void export_pages(Range entries, std::span<std::byte> bytes) const;
  /// Copies one of the `lasting_snapshots`: a slot of state, and then its window pages.
  void export_snapshot(const SnapshotShape& shape, std::span<std::byte> bytes) const;
  /// Appends tokens without evaluating them, to a new sequence or a fork. `bytes` are exported pages from
  /// `first_entry` on, and `pages_needed_for` the tokens must be free. A failure empties the sequence. In a
  /// model that needs snapshots, only `truncate` or the next import may follow.
  void import_pages(std::span<const Token> tokens, std::span<const std::byte> bytes, int first_entry);
  /// Makes the sequence live from an exported snapshot that serves for its size.
  void import_snapshot(const SnapshotShape& shape, std::span<const std::byte> bytes);

  // The engine evaluates tokens by these calls, in this order.

  bool can_run_on(const CachePools& pools) const { return pools_ == &pools && !is_suspended_; }
  bool needs_slot() const { return slot_ < 0; }
  /// Makes the sequence live, and copies any shared page that the tokens will be written to. No step may be
  /// under way. After this, `append` cannot throw.
  void prepare_to_append(int more_tokens);
  void append(std::span<const Token> tokens);
  /// As `truncate`, for at most Capacity::rewind_tokens tokens that never reached the recurrent state.
  void retract(int size) { shrink(size, is_live_); }
  /// Gives the window the pages for a step that evaluates these positions, and lets old pages go.
  void slide_window(Range positions);

 private:
  /// A point to which the sequence can return. Its size is below the snapshot's if the sequence has since
  /// been truncated into the snapshot.
  struct SavePoint {
    int size = 0;
    std::shared_ptr<Snapshot> snapshot;

    bool can_resume_with(int tokens) const;
  };

  void shrink(int size, bool stays_live);
  bool must_copy_last_page(const PageList& pages) const;
  void make_live();
  void make_window_room(int first_needed_page);
  void clip_save_points();
  void pin_last_snapshot();
  void supersede_earlier_turns() const;

  CachePools* pools_;
  SnapshotStore* store_;
  std::vector<Token> tokens_;
  PageList pages_;
  PageList window_;
  int slot_;
  /// In ascending order of size.
  std::vector<SavePoint> save_points_;
  /// The snapshot from which the sequence will be restored. Null if it is live, empty or suspended.
  std::shared_ptr<Snapshot> pinned_;
  bool is_live_ = false;
  bool is_suspended_ = false;
  int rope_shift_ = 0;
};

}  // namespace trivet
