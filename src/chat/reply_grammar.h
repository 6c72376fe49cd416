#pragma once

#include <memory>

#include "chat/dialect.h"
#include "chat/tools/tools.h"
#include "text/grammar/grammar_filter.h"

namespace trivet {

/// What a request asks of its reply.
struct ReplyRules {
  ToolOffer offer;
  /// Null if the answer is unconstrained.
  const Json* answer_schema = nullptr;
  /// What errors call that schema.
  std::string answer_schema_field;
  /// The text of a last assistant message, if the prompt ends with one for the reply to continue.
  std::string continued;
};

struct PreparedReply {
  std::unique_ptr<ReplyReader> reader;
  /// Constrains the reply, after any reasoning, to an answer or to calls that meet their schemas. Null if the
  /// rules constrain nothing.
  std::unique_ptr<TokenFilter> filter;
};

/// The result keeps no reference to `rules`. Throws an Error that names what cannot be enforced.
PreparedReply prepare_reply(const Dialect& dialect, const GrammarVocabulary& vocabulary,
                            std::span<const Token> prompt, const ReplyRules& rules);

}  // namespace trivet
