#pragma once

#include <functional>

#include "chat/prompt/prompt_writer.h"

namespace trivet {

using RenderHistory = std::function<MarkedText(const History& history, bool add_generation_prompt)>;

/// A prompt that ends within the last message, which is the assistant's: after its text, or after its
/// reasoning if it has no text yet. `think_tags` are empty if the model has none.
PromptText continue_last_message(History history, Tags think_tags, const RenderHistory& render);

}  // namespace trivet
