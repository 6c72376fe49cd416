#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/option_limits.h"
#include "models/output.h"
#include "quant/tensor_type.h"

namespace trivet {

/// How a model is spread over several devices.
enum class SplitMode : uint8_t {
  AsNeeded,  ///< by layers, over as few of the devices as hold it
  Layer,     ///< each device has some of the layers
  Row,       ///< each device has a part of every layer
};

/// Describes the prompt of an engine that will answer only one, so that its context need be no larger.
struct OneReply {
  int prompt_tokens = 0;
  /// Below 0 there is no limit.
  int max_tokens = -1;
};

/// An engine's options. Fitting keeps an optional value that is set, and chooses one that is empty.
struct EngineOptions {
  /// The tokens that the cache holds, for all sequences together; one sequence may take them all. By default,
  /// one may take the trained length, and the cache holds that for each, as far as memory is to spare.
  std::optional<int> context;
  /// The most tokens in one step.
  std::optional<int> micro_batch;
  /// How many layers, counted from the last, run on the devices. The others run on the CPU.
  std::optional<int> gpu_layers;
  /// Fail rather than place a layer on the CPU.
  bool no_cpu = false;
  /// The most sequences that are alive at once.
  int sequences = 1;
  /// Whether later prompts will start from earlier ones. If not, no spare memory goes to their snapshots.
  bool caches_prompts = true;
  /// Which of the model's heads is loaded.
  Output output = Output::Logits;
  /// Reserves the memory for TokenRun::input_rows.
  bool takes_input_rows = false;
  /// Logits will be wanted for most tokens, so it pays to compute many rows of them at once.
  bool many_logits = false;
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;
  /// For loading and for the CPU backend; 0 takes one per core.
  int threads = 0;
  /// Drivers cancel work that runs for some 20 seconds, so the host waits for the device after about this
  /// many multiplications: a second or two on a small integrated GPU.
  uint64_t work_between_waits = uint64_t{1} << 39;

  SplitMode split = SplitMode::AsNeeded;
  /// How much of the model each device takes, relative to the others. If empty, their memory decides.
  std::vector<float> tensor_split;
  /// How many layers, counted from the first, keep their routed experts in host memory.
  std::optional<int> host_expert_layers;
  /// The memory of all devices together that caches those experts. By default it is what is to spare, or none
  /// if `host_expert_layers` is stated.
  std::optional<uint64_t> expert_cache_bytes;
  /// The fraction of a token's uncached experts that are copied to the device, while the CPU computes the
  /// others. By default it follows from their measured speeds.
  std::optional<double> expert_bus_share;
  /// Copy straight from device to device where they can.
  bool peer_copies = true;
  /// Check activations that cross from one device to another.
  bool link_checksums = true;
  /// Keep a digest of each layer's output, for Engine::trace.
  bool traces = false;
  /// A token's bits are not to depend on its batch. Unless a full batch is an exact step, every decode step
  /// is padded to `sequences`.
  bool deterministic = false;
  /// These two limit the default context, and are ignored if `context` is set.
  int max_context = kMaxContext;
  std::optional<OneReply> one_reply;
  /// The most draft tokens that speculative decoding verifies for a sequence in one step.
  int max_draft_tokens = 0;
  /// Nobody asked for those drafts. So they are verified only in exact steps, and are left out of a plan in
  /// which they would move a weight or take a snapshot.
  bool drafts_are_optional = false;
  /// Loads the model's draft head for them. With optional drafts, a model need not have one.
  bool loads_draft_head = false;
  /// The engine makes those drafts for another, and verifies none.
  bool is_draft_model = false;
  /// Bounds a default `micro_batch` that grows past kDefaultMicroBatch.
  int max_default_micro_batch = kOffloadMicroBatch;
  /// How many layers, counted from the first, keep their dense feed-forward networks in host memory.
  std::optional<int> host_feed_forward_layers;
  /// To reach kAgentContext, a default context may take up to half of the memory that would cache experts.
  bool favours_context = false;
  /// Sequences will be copied to a prompt cache on the host and back. That takes pinned memory, and a hash of
  /// the weights as they load. It is ignored under MPI.
  bool exports_cache = false;
  /// Runs the model's vision tower on the CPU, even if a device has room for it.
  bool tower_on_host = false;
  /// Limits one sequence to fewer tokens than `context`. A step may still hold more, of several sequences.
  int longest_sequence = kMaxContext;
};

}  // namespace trivet
