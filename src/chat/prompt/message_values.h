#pragma once

#include "chat/prompt/history.h"
#include "text/jinja/value.h"

namespace trivet {

/// The template's variable `messages`, with the keys that transformers' templates read.
jinja::Value message_values(const History& history, Fixups fixups);

}  // namespace trivet
