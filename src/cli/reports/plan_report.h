#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/plan/draft_fit.h"

namespace trivet {

/// "layers 0-17", or "25% of layers 0-35".
std::string describe_layers(const StagePart& part);

/// `decode_estimate` is in tokens per second.
void print_plan_table(const Model& model, const PlansWithDraft& plans, std::optional<double> decode_estimate);
nlohmann::ordered_json model_plan_json(const Model& model, const PlansWithDraft& plans,
                                       std::optional<double> decode_estimate);
/// The part of that which describes one plan.
nlohmann::ordered_json plan_json(const Plan& plan);

}  // namespace trivet
