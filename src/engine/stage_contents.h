#pragma once

#include <vector>

#include "engine/stage_memory.h"
#include "engine/step_inputs.h"
#include "models/model.h"

namespace trivet {

/// Everything that a stage keeps in its memory. Planning builds this too, in memory that only measures.
struct StageContents {
  StageContents(const Model& model, const Capacity& capacity, StagePart part, StageMemory& memory);

  SlicedMatrix embedding;
  std::vector<Layer> layers;
  OutputHead head;

  OpLimits limits;
  Span workspace;
  StepInputs inputs;
  Span residual;
  /// The residual stream as the stage before left it, and then as this one does. Empty in a lone stage.
  Span handover;
  Activations activations;
  /// The rows of the residual stream that logits are wanted for.
  Span output_rows;
  Mirrored logits;
  Mirrored candidates;
};

}  // namespace trivet
