// The functions that several ops are made of.
#pragma once

#include <span>

#include "ops/activation.h"
#include "ops/reference/rows.h"

namespace trivet::reference {

double sigmoid(double x);
double silu(double x);

/// log(1 + e^x)
double softplus(double x);

/// Each weight's variance is the part that comes from its own score's error.
Row softmax(Row scores);

/// Rotates the first `rope.dimensions` values.
void rotate(std::span<Estimate> values, const Rope& rope, int position);

/// The activation alone.
Estimate activate(const Activation& activation, const Estimate& x);

/// The activation as a gate.
Estimate activate(const Activation& activation, const Estimate& gate, const Estimate& up);

}  // namespace trivet::reference
