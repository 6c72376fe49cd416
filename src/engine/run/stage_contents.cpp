#include "engine/run/stage_contents.h"

#include <algorithm>
#include <iterator>

#include "engine/run/all_reduce.h"

namespace trivet {
namespace {

LocalEndpoint::Memory endpoint_memory(StageMemory& memory, size_t bytes) {
  return {memory.mirrored(bytes), memory.mirrored(sizeof(LocalEndpoint::Status)),
          memory.pinned(sizeof(LocalEndpoint::Status))};
}

/// Removes the blocks after the last one that mixes tokens or needs the host, and returns them.
Blocks take_per_token_tail(Blocks& blocks) {
  const auto stays = [](const BlockPtr& block) { return block->mixes_tokens() || block->needs_host(); };
  const auto first = std::find_if(blocks.rbegin(), blocks.rend(), stays).base();
  Blocks tail(first, blocks.end());
  blocks.erase(first, blocks.end());
  return tail;
}

}  // namespace

StageContents::StageContents(const Model& model, const Capacity& capacity, const StagePart& part,
                             StageMemory& memory)
    : inputs(capacity, part.embeds && capacity.takes_input_rows ? model.hyperparameters().width : 0, memory),
      layout(model.activations()) {
  if (part.embeds) input = model.input(memory);
  for (int i = 0; i < part.layers; ++i)
    layers.push_back(model.layer(part.first_layer + i, memory, part.shard));
  // In a row split, only one device has the head, but all of them have a shard of the last layer.
  if (part.outputs && part.shard_count() == 1) output_blocks = take_per_token_tail(layers.back());
  tail_blocks = output_blocks.size();
  if (part.outputs) std::ranges::move(model.head(capacity.output, memory), std::back_inserter(output_blocks));
  if (part.outputs && capacity.has_draft_head) {
    draft_head = model.draft_head(memory);
    draft_rows = memory.scratch(sizeof(float) * layout.values(capacity.micro_batch));
  }
  memory.finish_cache_arrays();
  inputs.set_lookups(memory.lookups());
  experts = ExpertMemory(memory, part.expert_slots, part.has_large_stream_buffers);

  limits = {.tokens = capacity.micro_batch,
            .sequences = capacity.top_logit_rows(),
            .columns = memory.max_columns(),
            .heads = model.needs().heads,
            .vocabulary = model.hyperparameters().vocabulary};
  workspace = memory.scratch(memory.layout().workspace_bytes(limits));

  const int values = layout.values(capacity.micro_batch);
  if (part.shard_count() == 1 && !(part.embeds && part.outputs)) {
    endpoint = endpoint_memory(memory, Transfer{.words = values}.bytes());
    activations = endpoint->transfers.device;
  } else {
    activations = memory.scratch(sizeof(float) * values);
    if (part.shard_count() > 1)
      endpoint = endpoint_memory(memory, AllReduce::endpoint_bytes(values, part.shard_count()));
  }
  if (part.outputs) {
    output_rows = memory.scratch(sizeof(float) * layout.values(capacity.logit_rows));
    outputs = memory.mirrored(sizeof(float) * capacity.logit_rows * model.output_width(capacity.output));
    candidates = memory.mirrored(sizeof(Candidate) * limits.sequences * TopCandidatesOp::kMaxCount);
  }
  if (part.has_tower && model.tower() != nullptr) tower.emplace(model.tower(), memory);
  if (capacity.traces) {
    trace = memory.mirrored(sizeof(uint32_t) * (1 + part.layers * ceil_div(values, ChecksumOp::kRunWords)));
  }
}

}  // namespace trivet
