// llama-server's routes between text and token ids.
#pragma once

#include <vector>

#include "server/route.h"
#include "text/json/fields.h"

namespace trivet {

const Protocol& tokens_protocol();

/// Refuses the member `key` unless `list` holds only ids of the vocabulary.
std::vector<Token> read_token_ids(const Fields& body, std::string_view key, const Json& list,
                                  const Tokenizer& tokenizer);

}  // namespace trivet
