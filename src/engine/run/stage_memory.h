#pragma once

#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "device/mirrored.h"
#include "device/pool.h"
#include "engine/cache/device_cache.h"
#include "engine/plan/plan.h"
#include "engine/run/weight_loader.h"
#include "models/weights/model_memory.h"

namespace trivet {

struct LookedUpRows {
  std::shared_ptr<const TokenLookup> table;
  Mirrored rows;
};

/// All the memory of one device's part, and the account of what it is used for.
class StageMemory final : public ModelMemory {
 public:
  /// Measures what the blocks ask for, and allocates nothing.
  StageMemory(const Capacity& capacity, const DeviceBudget& budget, const StagePart& part);
  /// Allocates what was measured. Throws OutOfMemory if the device has no room.
  StageMemory(const Capacity& capacity, const StagePlan& plan);

  StepLimits limits() const override;
  int max_slice_rows(const TensorPart& part) const override;
  SlicedMatrix matrix(const TensorPart& part, int slice_rows, const MatrixUse& use) override;
  ExpertHome expert_home(int layer) const override;
  bool offloads_feed_forward(int layer) const override { return layer < host_feed_forward_layers_; }
  Matrix host_stack(std::span<const TensorPart> parts) override;
  int offload(const HostExperts& experts) override;
  const float* floats(const TensorPart& part) override;
  const float* expert_biases(const TensorPart& part, int layer) override;
  const float* looked_up_rows(const std::shared_ptr<const TokenLookup>& table) override;
  const std::byte* constant_bytes(std::span<const std::byte> bytes) override;
  KvCache kv_cache(std::string_view name, const KvCacheShape& shape) override;
  KvCache shared_kv_cache(std::string_view name, const KvCacheShape& shape) override;
  std::byte* pages(size_t bytes) override;
  State state(size_t bytes) override;
  void on_commit(const StateCommit& commit) override { commits_.push_back(commit); }
  float* tentative_rows(int width) override;
  std::byte* scratch(std::string_view name, size_t bytes) override;

  Span scratch(size_t bytes);
  Span expert_cache(size_t bytes);
  MemoryKind host_expert_kind() const { return host_expert_kind_; }
  Span pinned(size_t bytes) { return pinned_pool_.take(bytes); }
  Mirrored mirrored(size_t bytes) { return {scratch(bytes), pinned(bytes)}; }

  const Layout& layout() const { return *layout_; }
  MemoryUse use() const;
  int max_columns() const { return max_columns_; }
  /// Where each weight goes. `load_weights` fills these.
  const std::vector<WeightSlot>& weight_slots() const { return weight_slots_; }
  const std::vector<HostExperts>& offloaded() const { return offloaded_; }
  const std::vector<LookedUpRows>& lookups() const { return lookups_; }
  const std::vector<StateCommit>& commits() const { return commits_; }
  /// What has to be zeroed before the first step.
  const std::vector<Span>& zeroed() const { return zeroed_; }
  /// Comes after all blocks are built, since the largest of their arrays decides the staging buffer's size.
  void finish_cache_arrays();
  const CacheArrays& cache_arrays() const { return cache_arrays_; }

 private:
  Span take(size_t bytes, uint64_t& account);
  /// `account` is the field of `use_` for this kind.
  CacheArray& take_cache(CacheKind kind, int items, size_t item_bytes, uint64_t& account);
  Span take_host_experts(size_t bytes);
  std::byte* window_pages(size_t bytes);

  Capacity capacity_;
  const Layout* layout_;
  uint64_t max_allocation_;
  int host_expert_layers_;
  int host_feed_forward_layers_;
  bool offloads_experts_;
  MemoryKind host_expert_kind_;
  /// A row split finds damage only after a step, which must then start again from the state before it.
  bool backs_up_state_;
  Pool pool_;
  Pool pinned_pool_;
  Pool host_expert_pool_;
  MemoryUse use_;
  int max_columns_ = 0;
  std::multimap<const Tensor*, std::pair<TensorPart, SlicedMatrix>> matrices_;
  std::map<const std::byte*, const std::byte*> constants_;
  std::map<std::pair<std::string, size_t>, std::byte*> named_scratch_;
  std::map<std::string, std::pair<KvCacheShape, KvCache>, std::less<>> kv_caches_;
  std::vector<WeightSlot> weight_slots_;
  /// The weight slots point to these.
  std::list<TensorPart> stacked_parts_;
  std::vector<HostExperts> offloaded_;
  std::vector<LookedUpRows> lookups_;
  std::vector<StateCommit> commits_;
  std::vector<Span> zeroed_;
  CacheArrays cache_arrays_;
  size_t staging_bytes_ = 0;
};

}  // namespace trivet
