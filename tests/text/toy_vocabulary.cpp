#include "text/toy_vocabulary.h"

#include <fmt/format.h>

#include <vector>

#include "files/vocabulary/keys.h"
#include "text/strings/utf8.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using Strings = std::vector<std::string>;

Metadata toy(const std::string& model, const Strings& bytes, TokenType byte_type, const Strings& words) {
  Strings tokens;
  std::vector<int64_t> types;
  const auto add = [&](const Strings& spellings, TokenType type) {
    tokens.insert(tokens.end(), spellings.begin(), spellings.end());
    types.resize(tokens.size(), static_cast<int64_t>(type));
  };
  add({"<s>", "</s>", "<|user|>"}, TokenType::Control);
  add({"<think>"}, TokenType::UserDefined);
  add(bytes, byte_type);
  add(words, TokenType::Normal);

  Metadata metadata;
  metadata.set(keys::kModel, model);
  metadata.set(keys::kScores, std::vector<double>(tokens.size()));
  metadata.set(keys::kTokens, tokens);
  metadata.set(keys::kTypes, types);
  metadata.set(keys::kBos, int64_t{kToyBos});
  metadata.set(keys::kEos, int64_t{kToyEos});
  return metadata;
}

}  // namespace

Metadata toy_byte_level(const std::string& pre_tokenizer) {
  Strings bytes;
  for (const auto& [first, last] : {std::pair{U'!', U'~'}, {U'¡', U'¬'}, {U'®', U'Ń'}}) {
    for (char32_t code = first; code <= last; ++code) append_utf8(code, bytes.emplace_back());
  }
  Metadata metadata = toy("gpt2", bytes, TokenType::Normal, {"aa", "aaaa", "ĠĠ"});
  metadata.set(keys::kMerges, Strings{"a a", "aa aa", "Ġ Ġ"});
  metadata.set(keys::kPreTokenizer, pre_tokenizer);
  return metadata;
}

Metadata toy_sentence_piece() {
  Strings bytes;
  for (int byte = 0; byte < 256; ++byte) bytes.push_back(fmt::format("<0x{:02X}>", byte));
  return toy("llama", bytes, TokenType::Byte, {"▁", "a", "aa", "aaaa", "▁a", "▁▁"});
}

}  // namespace trivet
