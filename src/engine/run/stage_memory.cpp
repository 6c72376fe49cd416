#include "engine/run/stage_memory.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/fail.h"

namespace trivet {

StageMemory::StageMemory(const Capacity& capacity, const DeviceBudget& budget, const StagePart& part)
    : capacity_(capacity),
      layout_(budget.layout),
      max_allocation_(budget.max_allocation),
      host_expert_layers_(budget.is_cpu ? 0 : part.host_expert_layers),
      host_feed_forward_layers_(budget.is_cpu ? 0 : part.host_feed_forward_layers),
      offloads_experts_(part.offloads_experts),
      host_expert_kind_(budget.reads_pinned_memory ? MemoryKind::PinnedWeights : MemoryKind::Pageable),
      backs_up_state_(part.shard_count() > 1 && capacity.link_checksums),
      pool_(max_allocation_),
      pinned_pool_(max_allocation_),
      host_expert_pool_(max_allocation_) {}

StageMemory::StageMemory(const Capacity& capacity, const StagePlan& plan)
    : StageMemory(capacity, plan.budget, plan.part) {
  pool_ = Pool(*plan.budget.device, MemoryKind::Device, max_allocation_, plan.use.slabs);
  pinned_pool_ = Pool(*plan.budget.device, MemoryKind::Pinned, max_allocation_, plan.use.pinned_slabs);
  host_expert_pool_ =
      Pool(*plan.budget.device, host_expert_kind_, max_allocation_, plan.use.host_expert_slabs);
}

StepLimits StageMemory::limits() const {
  return {capacity_.micro_batch, capacity_.step_sequences(), capacity_.sequences, capacity_.context,
          capacity_.commits_drafts ? capacity_.top_logit_rows() : 0};
}

Span StageMemory::take(size_t bytes, uint64_t& account) {
  account += round_up(bytes, kBufferAlignment);
  return pool_.take(bytes);
}

CacheArray& StageMemory::take_cache(CacheKind kind, int items, size_t item_bytes, uint64_t& account) {
  account += items * item_bytes;
  return cache_arrays_[kind].emplace_back(
      CacheArray{take(items * item_bytes, use_.kv_cache), items, item_bytes});
}

Span StageMemory::take_host_experts(size_t bytes) {
  use_.host_experts += round_up(bytes, kBufferAlignment);
  return host_expert_pool_.take(bytes);
}

int StageMemory::max_slice_rows(const TensorPart& part) const {
  const size_t group_bytes = layout_->matrix_bytes(part.tensor->type, Layout::kRowGroup, part.columns());
  const uint64_t groups = max_allocation_ / kBufferAlignment * kBufferAlignment / group_bytes;
  const uint64_t all_groups = std::max(ceil_div(part.rows(), Layout::kRowGroup), 1);
  return static_cast<int>(std::clamp<uint64_t>(groups, 1, all_groups)) * Layout::kRowGroup;
}

SlicedMatrix StageMemory::matrix(const TensorPart& part, int slice_rows, const MatrixUse& use) {
  for (auto [known, end] = matrices_.equal_range(part.tensor); known != end; ++known) {
    if (const auto& [placed, slices] = known->second; placed == part) return slices;
  }

  auto& [kept, slices] = matrices_.emplace(part.tensor, std::pair(part, SlicedMatrix{}))->second;
  const TensorType type = part.tensor->type;
  const bool on_host =
      use.kind == MatrixUse::Kind::RoutedExperts && expert_home(use.layer) != ExpertHome::Device;
  max_columns_ = std::max(max_columns_, part.columns());
  for (int first = 0; first < part.rows(); first += slice_rows) {
    const int rows = std::min(slice_rows, part.rows() - first);
    const size_t bytes = layout_->matrix_bytes(type, rows, part.columns());
    const Span span = on_host ? take_host_experts(bytes) : take(bytes, use_.weights);
    weight_slots_.push_back({span, MatrixRows{&kept, first, rows}});
    slices.push_back({span.data, type, rows, part.columns()});
  }
  return slices;
}

const float* StageMemory::floats(const TensorPart& part) {
  const Span span = take(sizeof(float) * part.rows() * part.columns(), use_.weights);
  weight_slots_.push_back({span, part});
  return span.as<float>();
}

ExpertHome StageMemory::expert_home(int layer) const {
  if (layer >= host_expert_layers_) return ExpertHome::Device;
  return offloads_experts_ ? ExpertHome::Offloaded : ExpertHome::ReadInPlace;
}

Matrix StageMemory::host_stack(std::span<const TensorPart> parts) {
  Matrix first{nullptr, parts[0].tensor->type, parts[0].rows(), parts[0].columns()};
  const size_t bytes = layout_->matrix_bytes(first.type, first.rows, first.columns);
  const Span all = take_host_experts(parts.size() * bytes);
  for (size_t i = 0; i < parts.size() && all.data != nullptr; ++i)
    weight_slots_.push_back(
        {all.slice(i * bytes, bytes), MatrixRows{&stacked_parts_.emplace_back(parts[i]), 0, first.rows}});
  max_columns_ = std::max(max_columns_, first.columns);
  first.data = all.data;
  return first;
}

int StageMemory::offload(const HostExperts& experts) {
  offloaded_.push_back(experts);
  return static_cast<int>(offloaded_.size()) - 1;
}

const float* StageMemory::expert_biases(const TensorPart& part, int layer) {
  if (expert_home(layer) != ExpertHome::Offloaded) return floats(part);
  const Span span = take_host_experts(sizeof(float) * part.rows() * part.columns());
  weight_slots_.push_back({span, part});
  return span.as<float>();
}

Span StageMemory::expert_cache(size_t bytes) {
  use_.expert_cache += round_up(bytes, kBufferAlignment);
  return take(bytes, use_.weights);
}

const float* StageMemory::looked_up_rows(const std::shared_ptr<const TokenLookup>& table) {
  lookups_.push_back({table, mirrored(sizeof(float) * capacity_.micro_batch * table->width())});
  return lookups_.back().rows.device.as<float>();
}

const std::byte* StageMemory::constant_bytes(std::span<const std::byte> bytes) {
  const auto [entry, is_new] = constants_.try_emplace(bytes.data());
  if (is_new) {
    const Span span = take(bytes.size(), use_.weights);
    weight_slots_.push_back({span, bytes});
    entry->second = span.data;
  }
  return entry->second;
}

std::byte* StageMemory::pages(size_t bytes) {
  return take_cache(CacheKind::Pages, capacity_.pages(), bytes, use_.paged).span.data;
}

std::byte* StageMemory::window_pages(size_t bytes) {
  staging_bytes_ = std::max(staging_bytes_, capacity_.window_pages_per_snapshot() * bytes);
  return take_cache(CacheKind::WindowPages, capacity_.window_pages(), bytes, use_.windows).span.data;
}

KvCache StageMemory::kv_cache(std::string_view name, const KvCacheShape& shape) {
  if (const auto made = kv_caches_.find(name); made != kv_caches_.end() && made->second.first == shape)
    return made->second.second;
  const auto cache_of = [&](TensorType type, int size) {
    const size_t bytes = layout_->page_bytes(type, shape.kv_heads, size);
    return PagedCache{shape.window > 0 ? window_pages(bytes) : pages(bytes), type};
  };
  const KvCache cache{cache_of(shape.is_latent ? TensorType::F16 : capacity_.key_type, shape.head_size),
                      shape.is_latent ? cache_of(capacity_.key_type, kMaxHeadSize)
                                      : cache_of(capacity_.value_type, shape.head_size)};
  kv_caches_[std::string(name)] = {shape, cache};
  return cache;
}

KvCache StageMemory::shared_kv_cache(std::string_view name, const KvCacheShape& shape) {
  const auto found = kv_caches_.find(name);
  if (found == kv_caches_.end() || found->second.first != shape) {
    fail("a layer reads the cache '{}', which its device does not hold; use -sm layer", name);
  }
  return found->second.second;
}

State StageMemory::state(size_t bytes) {
  const size_t slot_bytes = round_up(bytes, kBufferAlignment);
  staging_bytes_ = std::max(staging_bytes_, slot_bytes);
  CacheArray& array = take_cache(CacheKind::StateSlots, capacity_.state_slots(), slot_bytes, use_.state);
  zeroed_.push_back(array.items(0, capacity_.sequences));
  if (backs_up_state_) array.backup = take(capacity_.sequences * slot_bytes, use_.scratch);
  return {array.span.data, slot_bytes};
}

float* StageMemory::tentative_rows(int width) {
  const size_t bytes = sizeof(float) * limits().tentative_tokens * width;
  return bytes > 0 ? scratch(bytes).as<float>() : nullptr;
}

void StageMemory::finish_cache_arrays() {
  constexpr uint64_t kExportStagingBytes = uint64_t{32} << 20;
  const uint64_t for_exports =
      capacity_.exports_cache ? std::min({kExportStagingBytes, use_.kv_cache, max_allocation_ / 2}) : 0;
  cache_arrays_.staging = pinned(round_up(std::max<uint64_t>(staging_bytes_, for_exports), kBufferAlignment));
}

std::byte* StageMemory::scratch(std::string_view name, size_t bytes) {
  const auto [entry, is_new] = named_scratch_.try_emplace({std::string(name), bytes});
  if (is_new) entry->second = zeroed_.emplace_back(scratch(bytes)).data;
  return entry->second;
}

Span StageMemory::scratch(size_t bytes) {
  use_.largest_scratch_buffer =
      std::max<uint64_t>(use_.largest_scratch_buffer, round_up(bytes, kBufferAlignment));
  return take(bytes, use_.scratch);
}

MemoryUse StageMemory::use() const {
  MemoryUse use = use_;
  use.slabs = pool_.slab_sizes();
  use.pinned_slabs = pinned_pool_.slab_sizes();
  use.host_expert_slabs = host_expert_pool_.slab_sizes();
  return use;
}

}  // namespace trivet
