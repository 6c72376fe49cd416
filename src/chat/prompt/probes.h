#pragma once

#include "chat/prompt/renderer.h"

namespace trivet {

/// Finds the fixups that a template needs, by rendering small, unusual histories and looking for their texts
/// in the prompt. Many templates take other paths when tools are on offer, so each case has its own answer.
/// The result includes `given`.
Fixups learn_fixups(const Renderer& renderer, bool offers_tools, Fixups given);

}  // namespace trivet
