#include "chat/chat_format.h"
#include "files/gguf/metadata_reader.h"
#include "files/vocabulary/hf_tokenizer.h"
#include "files/vocabulary/keys.h"
#include "files/vocabulary/pre_tokenizers.h"
#include "fixtures/toy_vocabulary.h"
#include "fuzz/support.h"
#include "fuzz/targets.h"
#include "text/grammar/grammar_filter.h"

namespace trivet::fuzz {
namespace {

void use_vocabulary(const Metadata& metadata, std::string_view text) {
  const Tokenizer tokenizer(metadata);
  for (const bool parse_special : {true, false}) {
    const std::vector<Token> tokens = tokenizer.encode(text, {.parse_special = parse_special});
    for (const Token token : tokens)
      require(token >= 0 && token < tokenizer.size(), "a token is in the vocabulary");
    tokenizer.decode(tokens);
  }
  GrammarVocabulary(tokenizer).markup(text);
  const Budget budget = small_budget();
  ChatFormat(tokenizer, metadata).prepare({.messages = {{Role::User, std::string(text)}}});
}

/// With a token for every byte, and without NFC.
void check_round_trip(std::string_view text) {
  static const std::vector<Tokenizer> kTokenizers = [] {
    std::vector<Tokenizer> all;
    for (const PreTokenizerFamily& family : pre_tokenizer_families()) {
      Metadata metadata = toy_byte_level(std::string(family.names.front()));
      metadata.set(tokenizer_keys::kNfc, false);
      all.emplace_back(metadata);
    }
    return all;
  }();
  const Tokenizer& tokenizer = kTokenizers[text.size() % kTokenizers.size()];
  const std::vector<Token> tokens = tokenizer.encode(text, {.add_bos = false, .parse_special = false});
  require(tokenizer.decode(tokens) == text, "decoding gives the text back");
}

void gguf_vocabulary(std::string_view input) {
  HeaderReader reader("input", std::as_bytes(std::span(input)));
  const Metadata metadata = read_gguf_metadata(reader, reader.number<uint8_t>());
  const std::string_view text = input.substr(reader.position());
  check_round_trip(text);
  use_vocabulary(metadata, text);
}

void folder_vocabulary(std::string_view input) {
  constexpr int64_t kTokens = 24;
  const std::filesystem::path folder = fresh_folder();
  write_file(folder / "tokenizer.json", take_section(input));
  const std::string_view text = take_section(input);
  write_file(folder / "tokenizer_config.json", take_section(input));
  write_file(folder / "config.json", input);
  write_file(folder / "generation_config.json", input);
  Metadata metadata;
  read_hf_tokenizer(folder, kTokens, metadata);
  use_vocabulary(metadata, text);
}

}  // namespace

void tokenizer(std::string_view input) {
  input.starts_with('\0') ? gguf_vocabulary(input.substr(1)) : folder_vocabulary(input);
}

}  // namespace trivet::fuzz
