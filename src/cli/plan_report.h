#pragma once

#include "engine/plan.h"

namespace trivet {

void print_plan_table(const Model& model, const Plan& plan);
void print_plan_json(const Model& model, const Plan& plan);

}  // namespace trivet
