#pragma once

#include "engine/engine.h"

namespace trivet {

/// The self-check of exact steps, with the loaded model and its chosen kernels. It evaluates `tokens` tokens
/// one by one and then in one step, and one more after each, and compares the bits of all their logits.
/// The engine must have no other sequence.
bool has_exact_steps(Engine& engine, int tokens);

}  // namespace trivet
