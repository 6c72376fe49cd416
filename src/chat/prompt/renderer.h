#pragma once

#include <span>

#include "chat/dialect.h"
#include "chat/prompt/chat_template.h"
#include "chat/prompt/history.h"
#include "text/jinja/dict.h"

namespace trivet {

/// All that a template is given beside the history.
struct RenderSettings {
  std::span<const Tool> tools;
  jinja::Dict variables;
  bool add_generation_prompt = true;
};

/// Renders histories with one template. The template and the dialect must outlive it.
struct Renderer {
  const ChatTemplate& chat_template;
  const Dialect& dialect;

  /// Applies the fixups first. Throws if the template still refuses or fails.
  MarkedText render(History history, const RenderSettings& settings, Fixups fixups) const;
};

}  // namespace trivet
