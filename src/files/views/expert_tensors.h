// Brings experts' tensors into GGUF's form: one tensor for each of gate, up and down, with the experts last.
#pragma once

#include <cstdint>
#include <string_view>

#include "files/model_file.h"

namespace trivet {

/// One expert's tensor has the stacked tensor's name, followed by this and the expert's number.
inline constexpr char kExpertMark = '#';

/// Stacks the tensors of single experts into one for each matrix.
void stack_experts(ModelFile& model, int64_t experts);

enum class GateUpOrder : uint8_t {
  Halves,       ///< all of an expert's gate outputs, then all of its up outputs
  Alternating,  ///< one of each in turn
};

/// Splits the fused weights and biases of each `ffn_gate_up_exps` into gate and up.
void split_gate_up(ModelFile& model, GateUpOrder order);

/// Splits each matrix whose name ends in `fused`. The first half of its rows gets the ending `gate`, and the
/// second `up`.
void split_dense_gate_up(ModelFile& model, std::string_view fused, std::string_view gate,
                         std::string_view up);

}  // namespace trivet
