// Chooses the kernels of the recurrent ops.
#pragma once

#include <memory>

#include "kernels/families.h"
#include "kernels/recurrent/conv_columns.h"
#include "kernels/recurrent/conv_rows.h"
#include "kernels/recurrent/conv_update.h"
#include "kernels/recurrent/delta_steps.h"
#include "kernels/recurrent/dilated_conv.h"
#include "kernels/recurrent/gated_norm.h"
#include "kernels/recurrent/mamba_norm.h"
#include "ops/recurrent.h"

namespace trivet::kernels {

template <Thread T>
class GpuRecurrentOps final : public RecurrentOps {
 public:
  GpuRecurrentOps(Queue& queue, ChunkedDelta chunked) : queue_(queue), chunked_(chunked) {}

 private:
  void queue_conv(const ConvOp& op) override {
    with_value_type(op.type, [&]<TensorType kType>(std::integral_constant<TensorType, kType>) {
      if (has_channel_quads(op)) return ConvRows<T, kType>::launch(queue_, op);
      ConvColumns<T, kType>::launch(queue_, op);
    });
  }

  void queue_conv_update(const ConvUpdateOp& op) override { kernels::conv_update<T>(queue_, op); }
  void queue_dilated_conv(const DilatedConvOp& op) override { DilatedConv<T>::launch(queue_, op); }

  void queue_delta_rule(const DeltaRuleOp& op) override {
    if (!suits_chunks(op) || !chunked_(queue_, op)) step_through(op);
  }

  void queue_gated_norm(const GatedNormOp& op) override { gated_norm<T>(queue_, op); }
  void queue_mamba_norm(const MambaNormOp& op) override { MambaNorm<T>::launch(queue_, op); }

  /// Every sequence costs a whole chunk, so most of them should fill a good part of one.
  bool suits_chunks(const DeltaRuleOp& op) const {
    return chunked_ != nullptr && op.scratch != nullptr && op.runs.tokens >= kDeltaChunkTokens &&
           op.runs.tokens / op.runs.sequences >= 4 && op.runs.longest >= 16;
  }

  void step_through(const DeltaRuleOp& op) {
    if (op.update == StateUpdate::Mamba2)
      return DeltaSteps<T, DeltaShape::kMaxMambaKeySize, StateUpdate::Mamba2>::launch(queue_, op);
    if (op.shape.key_size <= 128) return DeltaSteps<T, 128>::launch(queue_, op);
    DeltaSteps<T, DeltaShape::kMaxHeadSize>::launch(queue_, op);
  }

  Queue& queue_;
  ChunkedDelta chunked_;
};

template <Thread T>
std::unique_ptr<RecurrentOps> recurrent_ops(Queue& queue, ChunkedDelta chunked) {
  return std::make_unique<GpuRecurrentOps<T>>(queue, chunked);
}

}  // namespace trivet::kernels
