#include "engine/stage_contents.h"

#include <algorithm>

namespace trivet {

StageContents::StageContents(const Model& model, const Capacity& capacity, StagePart part,
                             StageMemory& memory)
    : inputs(capacity, memory) {
  if (part.embeds) embedding = model.embedding(memory);
  for (int i = 0; i < part.layers; ++i) layers.push_back(model.layer(part.first_layer + i, memory));
  if (part.outputs) head = model.output_head(memory);

  const Hyperparameters& sizes = model.hyperparameters();
  limits = {.tokens = capacity.micro_batch,
            .sequences = capacity.step_sequences(),
            .columns = std::max({sizes.width, sizes.query_width(), sizes.feed_forward_width}),
            .heads = sizes.heads,
            .head_size = sizes.head_size,
            .vocabulary = sizes.vocabulary};
  workspace = memory.scratch(memory.layout().workspace_bytes(limits));
  residual = memory.scratch(sizeof(float) * capacity.micro_batch * sizes.width);
  if (!part.embeds || !part.outputs) handover = memory.pinned(residual.size);
  if (part.layers > 0) activations = model.activations(memory);
  if (part.outputs) {
    output_rows = memory.scratch(sizeof(float) * capacity.logit_rows * sizes.width);
    logits = memory.mirrored(sizeof(float) * capacity.logit_rows * sizes.vocabulary);
    candidates = memory.mirrored(sizeof(Candidate) * limits.sequences * TopCandidatesOp::kMaxCount);
  }
}

}  // namespace trivet
