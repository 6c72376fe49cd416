#pragma once

#include "chat/prompt/renderer.h"

namespace trivet {

/// Finds the mends that a template needs, by rendering small odd histories and looking for their texts in the
/// prompt. Many templates take other paths when tools are on offer, so each case has its own answer. The
/// result includes `given`.
Mends learn_mends(const Renderer& renderer, bool offers_tools, Mends given);

}  // namespace trivet
