#include "models/weights/needs_recorder.h"

#include <algorithm>

namespace trivet {

void NeedsRecorder::record(const TensorPart& part, double fraction_read) {
  asked_.insert(part.tensor);
  if (!counts_reads_) return;
  const double rows = fraction_read * part.rows();
  needs_.weights_per_token += rows * part.columns();
  needs_.bytes_per_token +=
      rows * static_cast<double>(row_bytes(file_type_of(part.tensor->type), part.columns()));
}

SlicedMatrix NeedsRecorder::matrix(const TensorPart& part, int /*slice_rows*/, const MatrixUse& use) {
  using enum MatrixUse::Kind;
  const TensorType type = part.tensor->type;
  const double bytes_before = needs_.bytes_per_token;
  record(part, use.kind == Table ? 0 : use.fraction_chosen);
  if (use.kind == Dense) needs_.dense_bytes[type] += needs_.bytes_per_token - bytes_before;
  needs_.formats.insert(type);
  if (use.kind == Table) tables_.insert(part.tensor);
  if (use.kind == Dense && tables_.contains(part.tensor)) needs_.has_only_tied_table = tables_.size() == 1;
  if (use.kind == SharedExpert || use.kind == RoutedExperts) needs_.expert_formats.insert(type);
  if (use.kind == RoutedExperts) needs_.has_routed_experts = true;
  return {{nullptr, type, part.rows(), part.columns()}};
}

const float* NeedsRecorder::floats(const TensorPart& part) {
  record(part, 1);
  return nullptr;
}

KvCache NeedsRecorder::kv_cache(std::string_view name, const KvCacheShape& shape) {
  cache_users_[std::string(name)] = layer_;
  if (shape.is_latent) {
    declare(OpFamily::LatentAttention);
  } else {
    needs_.head_sizes.insert(shape.head_size);
  }
  needs_.window = std::max(needs_.window, shape.window);
  return {};
}

KvCache NeedsRecorder::shared_kv_cache(std::string_view name, const KvCacheShape& /*shape*/) {
  if (const auto found = cache_users_.find(name); found != cache_users_.end()) {
    for (int& user = found->second; user < layer_;) needs_.joined_layers.insert(++user);
  }
  return {};
}

void NeedsRecorder::declare(const AttentionWork& work) {
  needs_.heads = std::max(needs_.heads, work.heads);
  needs_.query_width = std::max(needs_.query_width, work.heads * work.head_size);
  needs_.max_attended = std::max(needs_.max_attended, work.max_attended);
}

}  // namespace trivet
