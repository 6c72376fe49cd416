#pragma once

#include <optional>
#include <vector>

#include "engine/experts/expert_memory.h"
#include "engine/run/stage_memory.h"
#include "engine/run/step_inputs.h"
#include "engine/run/tower_runner.h"
#include "link/local_endpoint.h"
#include "models/model.h"

namespace trivet {

/// Everything that a device keeps for its part. Planning builds this too, in memory that only measures.
struct StageContents {
  StageContents(const Model& model, const Capacity& capacity, const StagePart& part, StageMemory& memory);

  /// `input` and `output_blocks` are empty if another device has the embedding or the head.
  Blocks input;
  std::vector<Blocks> layers;
  /// The blocks that run only on the tokens whose output is wanted: the head, and before it those of the last
  /// layer that mix no tokens and need no host.
  Blocks output_blocks;
  /// How many of those are the last layer's.
  size_t tail_blocks = 0;
  /// Null unless this device has the head, and the plan a draft head.
  std::shared_ptr<const DraftHead> draft_head;
  /// For the draft head: a copy of a prompt's activations, which it takes through the tail.
  Span draft_rows;
  ExpertMemory experts;

  OpLimits limits;
  Span workspace;
  StepInputs inputs;
  ActivationLayout layout;
  /// In a layer split, this is the start of the endpoint's buffer, so that sending them needs no copy.
  Span activations;
  /// Empty if this device has the whole model.
  std::optional<LocalEndpoint::Memory> endpoint;
  /// The activations of the tokens whose output is wanted.
  Span output_rows;
  /// What the head writes, which is logits unless Capacity::output says otherwise.
  Mirrored outputs;
  Mirrored candidates;
  /// Checksums of each layer's output, after a serial number that stays zero. Empty unless steps are traced.
  Mirrored trace;
  std::optional<TowerMemory> tower;
};

}  // namespace trivet
