#pragma once

#include <string>

#include "chat/prompt/renderer.h"
#include "chat/request.h"

namespace trivet {

struct PromptText {
  MarkedText text;
  /// If the reply is to continue the last message: that message's text, with which the prompt ends.
  std::string continued;
};

/// Writes the prompts for one model, with the fixups that its template needs. Any thread may use it.
class PromptWriter {
 public:
  /// Keeps references to both.
  PromptWriter(const ChatTemplate& chat_template, const Dialect& dialect);

  /// `history` and `tools` replace those of `request`. Throws if the template refuses them with every fixup.
  PromptText write(History history, std::span<const Tool> tools, const ChatRequest& request) const;

 private:
  Renderer renderer_;
  Fixups without_tools_;
  Fixups with_tools_;
};

}  // namespace trivet
