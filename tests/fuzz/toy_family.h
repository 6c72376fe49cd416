#pragma once

#include <deque>

#include "chat/toy_chat.h"
#include "fuzz/support.h"

namespace trivet::fuzz {

/// A toy chat model, ready for requests.
struct ToyFamily {
  explicit ToyFamily(ToyTemplate family) : metadata(toy_chat_model(family)) {}

  /// Consumes the input's first byte, and returns the family that it names.
  static const ToyFamily& take(std::string_view& input) {
    static std::deque<ToyFamily> all;
    while (std::ssize(all) < kToyTemplates) all.emplace_back(static_cast<ToyTemplate>(all.size()));
    return all[take_choice(input, kToyTemplates)];
  }

  Metadata metadata;
  Tokenizer tokenizer{metadata};
  ChatFormat format{tokenizer, metadata};
  const Dialect& dialect = format.dialect();
};

}  // namespace trivet::fuzz
