// llama-server's routes between text and token ids.
#pragma once

#include <vector>

#include "server/route.h"
#include "text/json/fields.h"

namespace trivet {

RouteAnswer post_tokenize(const RouteRequest& request);
RouteAnswer post_detokenize(const RouteRequest& request);

/// Refuses the member `key` unless `list` holds only ids of the vocabulary.
std::vector<Token> read_token_ids(const Fields& body, std::string_view key, const Json& list,
                                  const Tokenizer& tokenizer);

}  // namespace trivet
