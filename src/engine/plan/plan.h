#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/plan/device_budget.h"
#include "models/model.h"

namespace trivet {

/// The sizes that every buffer follows from.
struct Capacity {
  /// The most tokens in one sequence.
  int context = 0;
  /// The tokens that the cache holds for all sequences together. It is at least the context.
  int cache_tokens = 0;
  int micro_batch = 0;
  int sequences = 0;
  int logit_rows = 0;  ///< how many rows of logits are computed at once
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;
  int window = 0;  ///< the most positions that a window cache keeps
  bool link_checksums = true;
  bool traces = false;
  Output output = Output::Logits;
  bool takes_input_rows = false;
  int max_draft_tokens = 0;
  /// Whether recurrent state takes a draft's tokens only once they are accepted, and so needs no snapshot.
  bool commits_drafts = false;
  bool has_draft_head = false;
  /// How many snapshots the devices have room for: each is a slot of recurrent state and some window pages.
  int device_snapshots = 0;
  bool exports_cache = false;

  /// The most sequences in one step.
  int step_sequences() const;
  /// The most tokens in a step that verifies drafts, or 0 if there are no drafts.
  int verify_tokens() const;
  /// How many rows can be searched for their top logits at once.
  int top_logit_rows() const;
  int pages_per_sequence() const;
  /// Enough pages for `pool` tokens, even if every sequence leaves its last page partly empty.
  int pages() const;
  /// How far a sequence can always go back within its window pages.
  int rewind_tokens() const;
  /// The most window pages that a running sequence holds: enough for the window and one step.
  int window_pages_per_sequence() const;
  /// The most that a snapshot holds: enough for the window and `rewind_tokens`.
  int window_pages_per_snapshot() const;
  int window_pages() const;
  int state_slots() const { return sequences + device_snapshots; }
};

/// The part of a model that one device runs.
struct StagePart {
  bool embeds = false;
  int first_layer = 0;
  int layers = 0;
  /// Has the output head, and with it the last layer.
  bool outputs = false;
  /// The model's layers before this one keep their routed experts in host memory.
  int host_expert_layers = 0;
  /// Whether an ExpertRunner runs those experts. If not, the device's kernels read them in place.
  bool offloads_experts = false;
  /// How many experts of each such layer the device caches.
  int expert_slots = 0;
  /// The layers before this one offload their dense feed-forward networks, which then count as experts.
  int host_feed_forward_layers = 0;
  /// If not, the stream buffers take no more memory than reading the experts in place would.
  bool has_large_stream_buffers = false;
  /// In a row split, consecutive stages have the same layers, and the first has the embedding and the head.
  Shard shard;
  /// Has the model's vision tower.
  bool has_tower = false;

  int shard_count() const { return static_cast<int>(shard.shares.size()); }
};

/// Bytes, exactly as they will be allocated.
struct MemoryUse {
  uint64_t weights = 0;
  uint64_t kv_cache = 0;  ///< pages, window pages and recurrent state, with the snapshots
  uint64_t scratch = 0;
  uint64_t largest_scratch_buffer = 0;
  /// The parts of `kv_cache` that grow with the context, that hold a window, and that are recurrent state.
  uint64_t paged = 0;
  uint64_t windows = 0;
  uint64_t state = 0;
  /// The part of `weights` that caches experts.
  uint64_t expert_cache = 0;
  /// Experts in host memory. They count towards `pinned()`.
  uint64_t host_experts = 0;
  /// The sizes of the allocations.
  std::vector<size_t> slabs;
  std::vector<size_t> pinned_slabs;
  std::vector<size_t> host_expert_slabs;

  uint64_t total() const { return weights + kv_cache + scratch; }
  uint64_t pinned() const;
  uint64_t largest_slab() const;
};

struct StagePlan {
  DeviceBudget budget;
  StagePart part;
  MemoryUse use;

  bool runs_offloaded_experts() const { return part.offloads_experts && use.host_experts > 0; }
};

/// Where snapshots of recurrent state and windows may be kept.
struct SnapshotPlan {
  /// Over all devices. It is 0 for a model that needs no snapshots.
  uint64_t bytes_each = 0;
  /// Capacity::device_snapshots, less one if that is kept for drafts.
  int for_prompts_on_device = 0;
  int on_host = 0;

  uint64_t host_bytes() const { return on_host * bytes_each; }
};

struct Plan {
  Capacity capacity;
  /// In the order in which they run.
  std::vector<StagePlan> stages;
  SnapshotPlan snapshots;
  /// The most tokens in a prompt and its reply. That can be one more than the context, since the last token
  /// of a reply is never evaluated.
  int max_total_tokens = 0;
  /// What was given up so that the model fits, and how to avoid that. For the user to read.
  std::vector<std::string> notes;
  /// The host memory that a server's prompt cache takes by default. It is 0 without Capacity::exports_cache.
  uint64_t prompt_cache_bytes = 0;

  /// The stage that gives the logits.
  const StagePlan& head() const;
  /// The total over all stages.
  uint64_t sum(uint64_t MemoryUse::*bytes) const;
  bool has_state() const { return sum(&MemoryUse::state) > 0; }
  /// The bytes of one page, one slot of recurrent state, one window page and one snapshot, over all stages.
  uint64_t page_bytes() const { return sum(&MemoryUse::paged) / capacity.pages(); }
  uint64_t state_slot_bytes() const;
  uint64_t window_page_bytes() const;
  uint64_t snapshot_bytes() const;
};

/// Measures a stage. Reads no weights, and allocates nothing on the device.
StagePlan plan_stage(const Model& model, const Capacity& capacity, const DeviceBudget& budget,
                     const StagePart& part);

}  // namespace trivet
