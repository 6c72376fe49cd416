#pragma once

#include <chrono>
#include <deque>
#include <future>
#include <memory>

#include "base/stopwatch.h"
#include "engine/cache/sequence.h"
#include "generation/prompt_cache/prompt_cache.h"

namespace trivet {

/// Brings a stored prefix back into a sequence, an entry at a time, so that other tasks can run in between.
/// Other threads read the next few entries from disk.
class Restoration {
 public:
  /// The sequence has the first `start` tokens of the prefix already, and is new or a fork.
  Restoration(PromptCache& store, StoredPrefix prefix, int start);

  /// Whether `advance` would not wait for the disk. It waits up to `patience` for that.
  bool is_ready(std::chrono::milliseconds patience = {}) const;
  /// How many tokens `advance` will add to a sequence of this size.
  int next_tokens(int size) const;
  /// Restores the next entry. Returns false when it is done or has failed, and the sequence can be evaluated.
  bool advance(Sequence& sequence);

  /// Complete once `advance` has returned false.
  const CacheReport& report() const { return report_; }

 private:
  struct Part {
    StoredEntry stored;
    std::future<std::shared_ptr<const MappedMemory>> read;
  };

  void read_ahead();
  bool restore_next(Sequence& sequence);

  PromptCache& store_;
  int start_;
  int size_;
  std::deque<Part> parts_;
  CacheReport report_;
  Stopwatch stopwatch_;
};

}  // namespace trivet
