#include "engine/stage_memory.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace trivet {

StageMemory::StageMemory(const Capacity& capacity, const Target& target)
    : capacity_(capacity),
      layout_(target.layout),
      max_allocation_(target.max_allocation),
      pool_(max_allocation_),
      pinned_pool_(max_allocation_) {}

StageMemory::StageMemory(const Capacity& capacity, const StagePlan& plan)
    : StageMemory(capacity, plan.target) {
  pool_ = Pool(*plan.target.device, MemoryKind::Device, max_allocation_, plan.use.slabs);
  pinned_pool_ = Pool(*plan.target.device, MemoryKind::Pinned, max_allocation_, plan.use.pinned_slabs);
}

Span StageMemory::take(size_t bytes, uint64_t& account) {
  account += round_up(bytes, kBufferAlignment);
  return pool_.take(bytes);
}

int StageMemory::max_slice_rows(const Tensor& tensor) const {
  const size_t group_bytes =
      layout_->matrix_bytes(tensor.type, Layout::kRowGroup, static_cast<int>(tensor.columns()));
  const uint64_t groups = max_allocation_ / kBufferAlignment * kBufferAlignment / group_bytes;
  const uint64_t all_groups = ceil_div(tensor.rows(), Layout::kRowGroup);
  return static_cast<int>(std::clamp<uint64_t>(groups, 1, all_groups)) * Layout::kRowGroup;
}

SlicedMatrix StageMemory::matrix(const Tensor& tensor, int slice_rows) {
  SlicedMatrix& slices = matrices_[&tensor];
  if (!slices.empty()) return slices;
  const auto all_rows = static_cast<int>(tensor.rows());
  const auto columns = static_cast<int>(tensor.columns());
  for (int first = 0; first < all_rows; first += slice_rows) {
    const int rows = std::min(slice_rows, all_rows - first);
    const Span span = take(layout_->matrix_bytes(tensor.type, rows, columns), use_.weights);
    weight_slots_.push_back({span, MatrixRows{&tensor, first, rows}});
    slices.push_back({span.data, tensor.type, rows, columns});
  }
  return slices;
}

const float* StageMemory::vector(const Tensor& tensor) {
  const Span span = take(tensor.columns() * sizeof(float), use_.weights);
  weight_slots_.push_back({span, &tensor});
  return span.as<float>();
}

const float* StageMemory::constants(std::span<const float> values) {
  const auto [entry, is_new] = constants_.try_emplace(values.data());
  if (is_new) {
    const Span span = take(values.size_bytes(), use_.weights);
    weight_slots_.push_back({span, values});
    entry->second = span.as<float>();
  }
  return entry->second;
}

PagedCache StageMemory::paged_cache(TensorType type, int kv_heads, int head_size) {
  caches_.push_back(take(capacity_.pages() * layout_->page_bytes(type, kv_heads, head_size), use_.kv_cache));
  return {caches_.back().data, type};
}

KvCache StageMemory::kv_cache(int kv_heads, int head_size) {
  return {paged_cache(capacity_.key_type, kv_heads, head_size),
          paged_cache(capacity_.value_type, kv_heads, head_size)};
}

float* StageMemory::activations(int width) {
  return scratch(sizeof(float) * capacity_.micro_batch * width).as<float>();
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
  return use;
}

}  // namespace trivet
