#pragma once

#include <map>
#include <vector>

#include "device/pool.h"
#include "engine/plan.h"
#include "engine/weight_loader.h"
#include "models/model_memory.h"

namespace trivet {

/// A buffer on the device, and one as large in its pinned memory.
struct Mirrored {
  Span device;
  Span pinned;

  Mirrored slice(size_t offset, size_t bytes) const {
    return {device.slice(offset, bytes), pinned.slice(offset, bytes)};
  }
};

/// All the memory of one stage, and the account of what it is used for.
class StageMemory final : public ModelMemory {
 public:
  /// Only measures.
  StageMemory(const Capacity& capacity, const Target& target);
  /// Allocates what was measured. Throws OutOfMemory if the device has no room.
  StageMemory(const Capacity& capacity, const StagePlan& plan);

  int max_slice_rows(const Tensor& tensor) const override;
  SlicedMatrix matrix(const Tensor& tensor, int slice_rows) override;
  const float* vector(const Tensor& tensor) override;
  const float* constants(std::span<const float> values) override;
  KvCache kv_cache(int kv_heads, int head_size) override;
  float* activations(int width) override;

  Span scratch(size_t bytes);
  Span pinned(size_t bytes) { return pinned_pool_.take(bytes); }
  Mirrored mirrored(size_t bytes) { return {scratch(bytes), pinned(bytes)}; }

  const Layout& layout() const { return *layout_; }
  MemoryUse use() const;
  /// The weights that were given a place, and still have to be put there.
  const std::vector<WeightSlot>& weight_slots() const { return weight_slots_; }
  const std::vector<Span>& caches() const { return caches_; }

 private:
  Span take(size_t bytes, uint64_t& account);
  PagedCache paged_cache(TensorType type, int kv_heads, int head_size);

  Capacity capacity_;
  const Layout* layout_;
  uint64_t max_allocation_;
  Pool pool_;
  Pool pinned_pool_;
  MemoryUse use_;
  std::map<const Tensor*, SlicedMatrix> matrices_;
  std::map<const float*, const float*> constants_;
  std::vector<WeightSlot> weight_slots_;
  std::vector<Span> caches_;
};

}  // namespace trivet
