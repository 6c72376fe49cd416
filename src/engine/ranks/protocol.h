// What rank 0 asks of the others. Most requests are a call of Stage or of Endpoint, with its arguments.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/ranks/message.h"
#include "engine/run/step.h"

namespace trivet {

enum class Request : uint8_t {
  Describe,
  Start,
  Stop,
  Quit,
  Load,
  Wait,
  Step,
  Results,
  Logits,
  CopyPage,
  SaveSlot,
  RestoreSlot,
  // Those of Endpoint come last.
  Open,
  Seal,
  Check,
  Damaged,
  Download,
  Upload,
};

/// Differs for another protocol, and all but surely for another model. Reads a few bytes of each tensor.
uint64_t fingerprint(const Model& model);

void put_budget(MessageWriter& message, const DeviceBudget& budget);
/// Without its layout and its rank.
DeviceBudget get_budget(MessageReader& message);

void put_part(MessageWriter& message, const StagePart& part);
StagePart get_part(MessageReader& message);

void put_step(MessageWriter& message, const Step& step);
/// The step's page lists will point into `pages`.
void get_step(MessageReader& message, Step& step, std::vector<std::vector<int32_t>>& pages);

}  // namespace trivet
