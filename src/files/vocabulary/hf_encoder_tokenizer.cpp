#include "files/vocabulary/hf_encoder_tokenizer.h"

#include <openssl/evp.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/fail.h"
#include "base/printable.h"
#include "files/gguf/constants.h"
#include "files/vocabulary/hf_tokenizer_pipeline.h"
#include "files/vocabulary/hf_tokenizer_vocabulary.h"
#include "files/vocabulary/keys.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using Json = nlohmann::json;

/// Each member of `wanted` must be absent from `step`, or have that value there.
void require_settings(std::string_view what, const Json& step, const Json& wanted) {
  for (const auto& [name, value] : wanted.items()) {
    if (step.contains(name) && step.at(name) != value)
      fail("its {} with {} is not supported", what, printable(Json{{name, step.at(name)}}.dump()));
  }
}

const Json& only_step(std::string_view what, const Json& steps) {
  if (steps.size() != 1) fail("its {} has {} steps, but must have one", what, steps.size());
  return steps.front();
}

void read_word_piece(const Json& model, const Json& normalizers, const Json& steps, Metadata& metadata) {
  require_settings("model", model, {{"continuing_subword_prefix", "##"}, {"max_input_chars_per_word", 100}});
  require_settings("pre-tokenizer", only_step("pre-tokenizer", steps), {{"type", "BertPreTokenizer"}});
  const Json& normalizer = only_step("normalizer", normalizers);
  require_settings("normalizer", normalizer,
                   {{"type", "BertNormalizer"}, {"clean_text", true}, {"handle_chinese_chars", true}});
  const bool lowercase = normalizer.value("lowercase", true);
  const Json strips = normalizer.value("strip_accents", Json());
  metadata.set(keys::kModel, std::string(kWordPieceTokenizer));
  metadata.set(keys::kLowercase, lowercase);
  metadata.set(keys::kStripAccents, strips.is_null() ? lowercase : strips.get<bool>());
  metadata.set(keys::kUnknown, hf_token_id(model.at("vocab").at(model.at("unk_token").get<std::string>())));
}

void read_character_map(const std::string& base64, Metadata& metadata) {
  std::vector<uint8_t> bytes(base64.size());
  const int size = EVP_DecodeBlock(bytes.data(), reinterpret_cast<const uint8_t*>(base64.data()),
                                   static_cast<int>(base64.size()));
  if (size < 0) fail("its precompiled_charsmap is not Base64");
  // Base64's padding leaves zeros at the end, where they only end the last replacement again.
  metadata.set(keys::kCharacterMap, std::vector<int64_t>(bytes.begin(), bytes.begin() + size),
               static_cast<uint32_t>(gguf::ValueType::U8));
}

/// transformers cuts at all white space, whatever the file says of repeated spaces and those at the ends.
void read_unigram(const Json& model, const Json& normalizers, Json steps, Metadata& metadata) {
  require_settings("model", model, {{"byte_fallback", false}});
  for (const Json& step : normalizers) {
    if (step.at("type") == "Precompiled") {
      read_character_map(step.at("precompiled_charsmap"), metadata);
    } else if (step.at("type") != "Strip") {
      require_settings("normalizer", step, {{"type", "Replace"}, {"pattern", {{"Regex", " {2,}"}}}});
    }
  }
  if (!steps.empty() && steps.front().at("type") == "WhitespaceSplit") steps.erase(0);
  require_settings("pre-tokenizer", only_step("pre-tokenizer", steps),
                   {{"type", "Metaspace"},
                    {"replacement", kSpaceMark},
                    {"add_prefix_space", true},
                    {"prepend_scheme", "always"},
                    {"split", true}});
  metadata.set(keys::kModel, std::string(kUnigramTokenizer));
  metadata.set(keys::kAddSpace, true);
  metadata.set(keys::kCollapseSpaces, true);
  metadata.set(keys::kUnknown, hf_token_id(model.at("unk_id")));
}

}  // namespace

bool read_encoder_pipeline(const Json& tokenizer, Metadata& metadata) {
  const Json& model = tokenizer.at("model");
  // Early files name no type.
  const bool is_word_piece = model.contains("max_input_chars_per_word");
  if (!is_word_piece && !model.contains("unk_id")) return false;
  const Json normalizers = hf_steps(tokenizer.value("normalizer", Json()), "normalizers");
  const Json steps = hf_steps(tokenizer.value("pre_tokenizer", Json()), "pretokenizers");
  is_word_piece ? read_word_piece(model, normalizers, steps, metadata)
                : read_unigram(model, normalizers, steps, metadata);
  // Added tokens are found by their exact spelling, before the text is normalized.
  for (const Json& token : tokenizer.value("added_tokens", Json::array())) {
    const std::string what = "added token " + printable(token.at("content").dump());
    require_settings(what, token, {{"single_word", false}});
    if (!token.value("special", false)) require_settings(what, token, {{"normalized", false}});
  }
  return true;
}

}  // namespace trivet
