#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "chat/reading/text_reader.h"

namespace trivet {

/// Hands the text of a reply's tokens to a reader that `make_reader` gives. `opening` is the part of the
/// reply that the prompt already has: it is read, and not repeated. Keeps a reference to the tokenizer.
std::unique_ptr<ReplyReader> token_reader(const Tokenizer& tokenizer,
                                          const std::function<std::unique_ptr<TextReader>()>& make_reader,
                                          std::string_view opening);

}  // namespace trivet
