#pragma once

#include <functional>
#include <vector>

#include "ops/reference/attention.h"
#include "self_check/harness/host_batch.h"

namespace trivet {

struct AttentionCase {
  int kv_heads = 2;
  int group = 2;  ///< query heads for each KV head
  int head_size = 64;
  int value_size = 0;  ///< as in AttentionOp
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;
  int window = 0;
  int rotary = -1;  ///< the rotated dimensions, or -1 for all
  Rope::Pairing pairing = Rope::Pairing::Halves;
  float magnitude = 1;
  bool q_norm = false;
  bool k_norm = false;
  bool v_norm = false;
  QueryTemperature temperature;
  std::vector<float> sinks;  ///< none, or one for each query head
  bool gated = false;
  bool separate_rope_positions = false;  ///< which repeat and jump, as those of image tokens do
  int bidirectional_span = 0;            ///< if not 0, as in HostBatch::set_bidirectional_spans
  bool shares_cache = false;  ///< each step has a second op, with other queries, that only reads the cache
  int sequences = 1;
  int capacity = 128;      ///< the most positions that a sequence is given
  int first_position = 0;  ///< earlier positions hold the zeros of a new cache
  int ring_pages = 0;      ///< if not 0, a sequence has only this many pages, and takes them in turn
  /// The page table's entries before the window name the last page of the last sequence.
  bool releases_pages = false;
  /// If not 0, the attention is sparse, and each token gets this many random blocks.
  int chosen_blocks = 0;
  int block_size = 4;
  bool is_exact = false;   ///< as in RaggedBatch
  bool is_latent = false;  ///< the result then replaces the latent queries
};

/// The next `tokens` positions of a sequence.
struct SequenceRun {
  static constexpr int kPadding = -1;

  int sequence;
  int tokens = 1;
};

struct AttentionInputs {
  std::vector<float> q;
  std::vector<float> k;
  std::vector<float> v;
  std::vector<float> latent_q;
  std::vector<int32_t> chosen;
};

/// Feeds the same random tokens to a device and to the reference, over caches with shuffled pages.
class AttentionChecker {
 public:
  struct Outcome {
    std::vector<float> actual;
    std::vector<reference::Estimate> expected;
  };

  AttentionChecker(Device& device, Stream& stream, const AttentionCase& test);

  /// Runs one step, and throws a WrongResult if the device differs from the reference.
  void check(const std::vector<SequenceRun>& runs);
  Outcome step(const std::vector<SequenceRun>& runs);
  /// Appends tokens to a sequence without checking their results, at a cost that is linear in their number.
  void extend(int sequence, int tokens);
  /// Leaves infinities in every slot, as earlier sequences might have.
  void poison_pages();

  /// Changes the inputs of the steps that follow.
  std::function<void(AttentionInputs&)> edit;

 private:
  int value_size() const { return test_.value_size != 0 ? test_.value_size : test_.head_size; }
  HostBatch advance(const std::vector<SequenceRun>& runs);
  AttentionInputs draw_inputs(size_t tokens);
  std::vector<int32_t> draw_blocks(const HostBatch& batch);
  AttentionOp make_op(const HostBatch& batch, const AttentionInputs& inputs, int window,
                      const Placer& place) const;
  std::vector<float> run_on_device(const HostBatch& batch, const AttentionInputs& inputs, int window);

  Device& device_;
  Stream& stream_;
  AttentionCase test_;
  Random random_;
  OpHarness cache_owner_;
  HarnessMemory step_memory_;
  PagedCache keys_;
  PagedCache values_;
  std::vector<std::vector<int32_t>> pages_;  ///< by sequence
  std::vector<int> lengths_;
  std::vector<float> frequencies_;
  std::vector<float> q_weight_;
  std::vector<float> k_weight_;
  std::vector<float> v_weight_;
  reference::Attention reference_;
};

}  // namespace trivet
