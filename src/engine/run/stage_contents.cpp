#include "engine/run/stage_contents.h"

#include <algorithm>

#include "engine/run/all_reduce.h"

namespace trivet {
namespace {

Port::Memory port_memory(StageMemory& memory, size_t bytes) {
  return {memory.mirrored(bytes), memory.mirrored(sizeof(Port::Guard)), memory.pinned(sizeof(Port::Guard))};
}

}  // namespace

StageContents::StageContents(const Model& model, const Capacity& capacity, const StagePart& part,
                             StageMemory& memory)
    : inputs(capacity, memory), layout(model.hyperparameters()) {
  if (part.embeds) embedding = model.embedding(memory);
  for (int i = 0; i < part.layers; ++i)
    layers.push_back(model.layer(part.first_layer + i, memory, part.shard));
  if (part.outputs) head = model.output_head(memory);

  const Hyperparameters& sizes = model.hyperparameters();
  limits = {.tokens = capacity.micro_batch,
            .sequences = capacity.candidate_rows(),
            .columns = memory.most_columns(),
            .heads = sizes.heads,
            .vocabulary = sizes.vocabulary};
  workspace = memory.scratch(memory.layout().workspace_bytes(limits));

  const int values = layout.values(capacity.micro_batch);
  if (part.shard_count() == 1 && !(part.embeds && part.outputs)) {
    port = port_memory(memory, Parcel{.words = values}.bytes());
    activations = port->parcels.device;
  } else {
    activations = memory.scratch(sizeof(float) * values);
    if (part.shard_count() > 1) port = port_memory(memory, AllReduce::port_bytes(values, part.shard_count()));
  }
  if (part.outputs) {
    output_rows = memory.scratch(sizeof(float) * layout.values(capacity.logit_rows));
    logits = memory.mirrored(sizeof(float) * capacity.logit_rows * sizes.vocabulary);
    candidates = memory.mirrored(sizeof(Candidate) * limits.sequences * TopCandidatesOp::kMaxCount);
  }
  if (capacity.traces) {
    trace = memory.mirrored(sizeof(uint32_t) * (1 + part.layers * ceil_div(values, ChecksumOp::kRunWords)));
  }
}

}  // namespace trivet
