#pragma once

#include <memory>

#include "chat/dialect.h"
#include "chat/tools.h"
#include "text/grammar/grammar_filter.h"

namespace trivet {

/// Keeps a reply, after any reasoning, to an answer that meets `answer_schema`, which may be null, or to
/// calls that meet their tools' schemas. Null if the request leaves the reply free.
std::unique_ptr<TokenFilter> reply_filter(const GrammarVocabulary& vocabulary, CallSyntax syntax,
                                          Thinking thinking, const ToolOffer& offer,
                                          const Json* answer_schema);

}  // namespace trivet
