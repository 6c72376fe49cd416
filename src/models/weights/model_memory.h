#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "models/expert_offload.h"
#include "models/needs.h"
#include "models/weights/tensor_part.h"
#include "models/weights/token_lookup.h"
#include "ops/ops.h"

namespace trivet {

/// A matrix as runs of consecutive rows. There are several only if it is too large for one allocation.
using SlicedMatrix = std::vector<Matrix>;

/// How a block uses a matrix.
struct MatrixUse {
  enum class Kind : uint8_t {
    Dense,          ///< every token multiplies all of it
    Table,          ///< a token looks up one row
    SharedExpert,   ///< as Dense, in the experts' kernels
    RoutedExperts,  ///< the plan may leave it in host memory
  };

  Kind kind = Kind::Dense;
  /// These two are for routed experts: their layer, and the fraction of them that one token takes.
  int layer = 0;
  double fraction_chosen = 1;
};

/// Where a layer's routed experts are.
enum class ExpertHome : uint8_t {
  Device,
  ReadInPlace,  ///< in host memory, which the device's kernels read across the bus
  Offloaded,    ///< in host memory, and run through ExpertOffload
};

struct KvCacheShape {
  int kv_heads = 0;
  int head_size = 0;
  /// If not 0, the cache keeps only so many of a sequence's last positions, and ops reach it through
  /// Pass::window_batch.
  int window = 0;
  /// For latent attention. Its small keys are F16, and its latents take the type that keys have elsewhere.
  bool is_latent = false;

  bool operator==(const KvCacheShape&) const = default;
};

/// The size of a layer's attention.
struct AttentionWork {
  int heads = 0;
  int head_size = 0;
  /// The most positions that a token reads from a cache that keeps them all.
  int max_attended = 0;
};

struct KvCache {
  PagedCache keys;
  PagedCache values;
};

/// A layer's recurrent state: a slot of fixed size for each sequence. RaggedBatch::slots says which slot is
/// whose.
struct State {
  std::byte* slots = nullptr;
  size_t slot_bytes = 0;  ///< the distance between slots
};

/// Queues the update of a State by the tokens of the last tentative pass. The batch has only counts,
/// `run_starts` and `slots`. Its tokens are those of that pass, and the rejected ones lie in runs of padding.
using StateCommit = std::function<void(Ops&, const RaggedBatch&)>;

/// The largest step that blocks will be given.
struct StepLimits {
  int tokens = 0;
  int sequences = 0;
  int slots = 0;    ///< of a State
  int context = 0;  ///< the positions of a sequence
  /// The tokens of a tentative pass, or 0 if there will be none.
  int tentative_tokens = 0;
};

/// Gives a block its weights, caches and scratch. The engine decides on which device, and loads the weights
/// later. While it only measures a placement, all pointers are null.
class ModelMemory {
 public:
  virtual ~ModelMemory() = default;

  virtual StepLimits limits() const = 0;

  /// The most rows that one slice of this matrix can have: a multiple of Layout::kRowGroup.
  virtual int max_slice_rows(const TensorPart& part) const = 0;
  /// The same part, asked for twice, gives the same memory.
  virtual SlicedMatrix matrix(const TensorPart& part, int slice_rows, const MatrixUse& use) = 0;
  virtual ExpertHome expert_home(int /*layer*/) const { return ExpertHome::Device; }
  virtual bool offloads_feed_forward(int /*layer*/) const { return false; }
  /// For such a layer: places parts of one shape in host memory, as consecutive experts. Returns the first.
  virtual Matrix host_stack(std::span<const TensorPart> /*parts*/) { return {}; }
  /// Hands the engine a layer's experts that are offloaded. Returns their number for ExpertOffload::run.
  virtual int offload(const HostExperts& /*experts*/) { return 0; }
  /// As f32, row after row.
  virtual const float* floats(const TensorPart& part) = 0;
  /// The same for the biases of a layer's routed experts, which are offloaded with their matrices.
  virtual const float* expert_biases(const TensorPart& part, int /*layer*/) { return floats(part); }
  /// [tokens][table->width()]: the rows of each step's tokens. The block that reads them must mix tokens.
  virtual const float* looked_up_rows(const std::shared_ptr<const TokenLookup>& /*table*/) { return nullptr; }
  /// A copy of `bytes`, which must last until the weights are loaded. The same address gives the same copy.
  virtual const std::byte* constant_bytes(std::span<const std::byte> bytes) = 0;

  /// Makes a cache. Later layers on the same device may read it by its name. If that device has a cache of
  /// this name and shape, they get it again.
  virtual KvCache kv_cache(std::string_view name, const KvCacheShape& shape) = 0;
  /// The cache that an earlier layer made. Throws if that layer is on another device.
  virtual KvCache shared_kv_cache(std::string_view name, const KvCacheShape& shape) = 0;
  /// `bytes` for each page of the cache, which the batch's page table indexes. They start zeroed.
  virtual std::byte* pages(size_t bytes) = 0;
  virtual State state(size_t bytes) = 0;
  /// Passes are tentative only if each State has a commit. The commits run in the order of these calls.
  virtual void on_commit(const StateCommit& /*commit*/) {}
  /// Memory for `width` values of each token, which lasts from a tentative pass until its commits.
  virtual float* tentative_rows(int /*width*/) { return nullptr; }

  /// Memory whose contents last only within one block. Blocks that give the same name and size share it.
  /// It is zeroed once, before the first step, so a kernel may keep counters there that it leaves at zero.
  virtual std::byte* scratch(std::string_view name, size_t bytes) = 0;

  /// What a block needs besides memory. Only NeedsRecorder implements these.
  virtual void declare(OpFamily /*family*/) {}
  virtual void declare(const AttentionWork& /*work*/) {}

  /// Scratch for `width` values of each token of a step.
  float* activations(std::string_view name, int width) {
    return reinterpret_cast<float*>(scratch(name, sizeof(float) * limits().tokens * width));
  }

  const float* constants(std::span<const float> values) {
    return reinterpret_cast<const float*>(constant_bytes(std::as_bytes(values)));
  }
};

}  // namespace trivet
