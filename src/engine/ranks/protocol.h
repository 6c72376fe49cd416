// What rank 0 asks of the others. Most requests are a call of Stage, CacheMemory or Endpoint, with its
// arguments.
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
  CountExperts,
  // Those of CacheMemory.
  CopyCache,
  ZeroCache,
  DownloadCache,
  UploadCache,
  // Those of Endpoint come last.
  Open,
  AddChecksums,
  Check,
  Damaged,
  Download,
  Upload,
};

/// A hash of the protocol's version, the model's settings and a few bytes of each tensor. Ranks compare it.
uint64_t fingerprint(const Model& model);

void put_budget(MessageWriter& message, const DeviceBudget& budget);
/// Leaves the budget's layout and rank unset.
DeviceBudget get_budget(MessageReader& message);

void put_part(MessageWriter& message, const StagePart& part);
StagePart get_part(MessageReader& message);

void put_step(MessageWriter& message, const Step& step);
/// The step's page lists will point into `pages`.
void get_step(MessageReader& message, Step& step, std::vector<std::vector<int32_t>>& pages);

}  // namespace trivet
