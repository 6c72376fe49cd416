#pragma once

#include <map>
#include <string>

#include <set>

#include "models/weights/model_memory.h"

namespace trivet {

/// Memory that holds nothing, and records what the blocks that are built in it ask for.
class NeedsRecorder final : public ModelMemory {
 public:
  const ModelNeeds& needs() const { return needs_; }
  bool commits_all_state() const { return states_without_commit_ == 0; }
  bool was_asked_for(const Tensor& tensor) const { return asked_.contains(&tensor); }

  /// Says whose blocks are built next.
  void begin_layer(int layer) { layer_ = layer; }
  /// For blocks that do not run when a token is generated: what they read is no part of its work.
  void stop_counting_reads() { counts_reads_ = false; }

  StepLimits limits() const override { return {1, 1, 1, 1}; }
  int max_slice_rows(const TensorPart& part) const override { return part.rows(); }
  SlicedMatrix matrix(const TensorPart& part, int slice_rows, const MatrixUse& use) override;
  const float* floats(const TensorPart& part) override;
  const std::byte* constant_bytes(std::span<const std::byte> /*bytes*/) override { return nullptr; }
  KvCache kv_cache(std::string_view name, const KvCacheShape& shape) override;
  KvCache shared_kv_cache(std::string_view name, const KvCacheShape& shape) override;
  std::byte* pages(size_t /*bytes*/) override { return nullptr; }
  State state(size_t /*bytes*/) override {
    ++states_without_commit_;
    return {};
  }
  void on_commit(const StateCommit& /*commit*/) override { --states_without_commit_; }
  std::byte* scratch(std::string_view /*name*/, size_t /*bytes*/) override { return nullptr; }
  void declare(OpFamily family) override { needs_.op_families.insert(family); }
  void declare(const AttentionWork& work) override;

 private:
  void record(const TensorPart& part, double fraction_read);

  ModelNeeds needs_;
  bool counts_reads_ = true;
  int layer_ = 0;
  int states_without_commit_ = 0;
  /// For each cache, the last layer so far that has used it.
  std::map<std::string, int, std::less<>> cache_users_;
  std::set<const Tensor*> asked_;
  std::set<const Tensor*> tables_;
};

}  // namespace trivet
