#pragma once

#include <optional>
#include <vector>

#include "engine/run/activations.h"
#include "engine/run/stage_memory.h"
#include "engine/run/step_inputs.h"
#include "link/port.h"
#include "models/model.h"

namespace trivet {

/// Everything that a device keeps for its part. Planning builds this too, in memory that only measures.
struct StageContents {
  StageContents(const Model& model, const Capacity& capacity, const StagePart& part, StageMemory& memory);

  SlicedMatrix embedding;
  std::vector<Layer> layers;
  OutputHead head;

  OpLimits limits;
  Span workspace;
  StepInputs inputs;
  ActivationLayout layout;
  /// Where layers follow on another device, or come before, this is the start of the port's buffer.
  Span activations;
  /// Empty in a device that works alone.
  std::optional<Port::Memory> port;
  /// The activations of the tokens that logits are wanted for.
  Span output_rows;
  Mirrored logits;
  Mirrored candidates;
  /// Checksums of each layer's output, after a serial number that stays zero. Empty unless steps are traced.
  Mirrored trace;
};

}  // namespace trivet
