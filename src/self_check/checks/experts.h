// Each check runs its case, and throws a WrongResult unless the outputs are as the reference says.
#pragma once

#include <optional>

#include "device/device.h"
#include "ops/experts.h"
#include "self_check/harness/random.h"

namespace trivet {

struct RouteCase {
  int tokens = 1;
  int width = 100;
  int experts = 37;
  int chosen = 4;
  Routing routing;
  bool norm = false;
  bool bias = false;
  bool choice_bias = false;
  bool table = false;
  bool shared_gate = false;
  bool router_norm = false;  ///< a weight of its own for the norm, and a scale of the logits
  bool expert_scales = false;
  float deviation = 1;  ///< of the logits
  RowEdit edit;
};

void check_route(Device& device, Stream& stream, const RouteCase& test, Random& random);

struct BankShape {
  int hidden = 256;
  TensorType gate = TensorType::F32;
  TensorType up = gate;
  TensorType down = gate;
  bool is_gated = true;
};

struct MixCase {
  int tokens = 1;
  int width = 256;
  int experts = 5;
  int chosen = 2;
  BankShape routed;
  int absent_before = 0;  ///< how many experts lie before the bank, and after it
  int absent_after = 0;
  std::optional<BankShape> shared;
  bool weighs_shared = false;
  Activation activation;
  bool bias = false;
  bool accumulate = false;
  size_t staging_bytes = 0;
  int choosable = kMaxExperts;  ///< tokens choose among this many first experts, possibly one twice
  RowEdit edit;
};

/// Runs the op twice, which must give the same bits.
void check_mix(Device& device, Stream& stream, const MixCase& test, Random& random);

}  // namespace trivet
