#pragma once

#include "chat/prompt/renderer.h"
#include "chat/request.h"

namespace trivet {

/// The request's own variables, and those for its reasoning effort. An effort that the template refuses
/// becomes the nearest one that it takes.
jinja::Dict template_variables(const ChatRequest& request, const Renderer& renderer, Fixups fixups);

}  // namespace trivet
