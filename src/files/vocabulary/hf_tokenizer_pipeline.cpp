#include "files/vocabulary/hf_tokenizer_pipeline.h"

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/fail.h"
#include "files/vocabulary/keys.h"
#include "files/vocabulary/pre_tokenizers.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using Json = nlohmann::json;

[[noreturn]] void refuse(std::string_view what, const Json& value) {
  fail("its {} {} is not supported", what, value.dump());
}

/// Whether a setting is there and is not null, false, 0 or "".
bool is_set(const Json& object, const char* name) {
  const Json value = object.value(name, Json());
  return !value.is_null() && value != false && value != 0 && value != Json("");
}

void refuse_settings(std::string_view what, const Json& object, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (is_set(object, name)) refuse(what, Json{{name, object.at(name)}});
  }
}

/// Whether the step makes a word of each match of a pattern, and drops no text.
bool splits_at_matches(const Json& step, bool is_first) {
  if (step.at("type") != "Split" || !step.at("pattern").contains("Regex")) return false;
  if (step.at("behavior") == "Isolated") return true;
  // Vocabularies from tiktoken, such as Phi-4's, drop the text between matches. Of the known first patterns,
  // those that end with this alternative leave no such text.
  return is_first && step.at("behavior") == "Removed" && is_set(step, "invert") &&
         step.at("pattern").at("Regex").get_ref<const std::string&>().ends_with(R"(|\s+)");
}

/// The patterns that cut text as this pre-tokenizer does. Its last step, and no other, is ByteLevel.
std::vector<std::string_view> pre_tokenizer_patterns(const Json& steps) {
  std::vector<std::string_view> patterns;
  for (const Json& step : steps) {
    if (step.at("type") == "Digits" && is_set(step, "individual_digits")) {
      patterns.push_back(kDigitPattern);
    } else if (splits_at_matches(step, &step == &steps.front())) {
      patterns.emplace_back(step.at("pattern").at("Regex").get_ref<const std::string&>());
    } else if (&step == &steps.back() && !is_set(step, "add_prefix_space")) {
      if (step.value("use_regex", true)) patterns.push_back(kGpt2Pattern);
    } else {
      refuse("pre-tokenizer", step);
    }
  }
  return patterns;
}

const PreTokenizerFamily& find_family(const Json& steps, bool ignore_merges) {
  const std::vector<std::string_view> patterns = pre_tokenizer_patterns(steps);
  const PreTokenizerFamily* best = nullptr;
  for (const PreTokenizerFamily& family : pre_tokenizer_families()) {
    if (family.patterns != patterns) continue;
    if (family.ignore_merges == ignore_merges) return family;
    if (best == nullptr) best = &family;
  }
  if (best == nullptr) refuse("pre-tokenizer", steps);
  return *best;
}

void read_byte_level(const Json& model, const Json& normalizers, const Json& steps, Metadata& metadata) {
  refuse_settings("byte-level setting", model, {"byte_fallback"});
  for (const Json& normalizer : normalizers) {
    if (normalizer.at("type") != "NFC") refuse("normalizer", normalizer);
  }
  const bool nfc = !normalizers.empty();
  const bool ignore_merges = is_set(model, "ignore_merges");
  const PreTokenizerFamily& family = find_family(steps, ignore_merges);

  metadata.set(keys::kModel, std::string("gpt2"));
  metadata.set(keys::kPreTokenizer, std::string(family.names.front()));
  if (nfc != family.nfc) metadata.set(keys::kNfc, nfc);
  if (ignore_merges != family.ignore_merges) metadata.set(keys::kIgnoreMerges, ignore_merges);
}

/// Older files replace spaces with "▁" in the normalizer.
void read_space_normalizers(const Json& normalizers, Metadata& metadata) {
  const Json prepend{{"type", "Prepend"}, {"prepend", "▁"}};
  const Json replace{{"type", "Replace"}, {"pattern", {{"String", " "}}}, {"content", "▁"}};
  const bool adds_space = normalizers == Json::array({prepend, replace});
  if (!adds_space && normalizers != Json::array({replace})) refuse("normalizer", normalizers);
  metadata.set(keys::kAddSpace, adds_space);
}

/// Newer files replace spaces in a Metaspace pre-tokenizer.
void read_metaspace(const Json& steps, Metadata& metadata) {
  const Json& step = steps.front();
  if (steps.size() > 1 || step.at("type") != "Metaspace" || step.at("replacement") != "▁" ||
      step.value("split", true)) {
    refuse("pre-tokenizer", steps);
  }
  const std::string scheme =
      step.value("prepend_scheme", step.value("add_prefix_space", true) ? "always" : "never");
  metadata.set(keys::kAddSpace, scheme != "never");
  if (scheme != "never") metadata.set(keys::kPrependScheme, scheme);
}

/// Such a step does nothing, since the normalizer has respelled every space by then.
bool only_splits_at_spaces(const Json& steps) {
  return steps.size() == 1 && steps[0].at("type") == "Split" && !is_set(steps[0], "invert") &&
         steps[0].at("pattern") == Json{{"String", " "}};
}

void read_sentence_piece(const Json& model, const Json& normalizers, const Json& steps, Metadata& metadata) {
  if (steps.empty() || only_splits_at_spaces(steps)) {
    read_space_normalizers(normalizers, metadata);
  } else {
    read_metaspace(steps, metadata);
    if (!normalizers.empty()) refuse("normalizer", normalizers);
  }
  if (!is_set(model, "byte_fallback")) refuse("SentencePiece setting", Json{{"byte_fallback", false}});
  refuse_settings("SentencePiece setting", model, {"ignore_merges"});
  metadata.set(keys::kModel, std::string("llama"));
  metadata.set(keys::kPreTokenizer, std::string(kUnnamedPreTokenizer));
}

/// We find added tokens by their exact spelling, before anything else is done to the text.
void check_added_tokens(const Json& tokenizer, bool normalizer_spells_spaces) {
  for (const Json& token : tokenizer.value("added_tokens", Json::array())) {
    const std::string what = "added token " + token.at("content").dump() + " with";
    refuse_settings(what, token, {"single_word"});
    if (normalizer_spells_spaces) refuse_settings(what, token, {"normalized"});
  }
}

}  // namespace

Json hf_steps(const Json& stage, const char* list) {
  if (stage.is_null()) return Json::array();
  return stage.at("type") == "Sequence" ? stage.at(list) : Json::array({stage});
}

void read_hf_pipeline(const Json& tokenizer, Metadata& metadata) {
  const Json& model = tokenizer.at("model");
  if (model.value("type", "BPE") != "BPE") refuse("model", model.at("type"));
  refuse_settings("BPE setting", model, {"dropout", "continuing_subword_prefix", "end_of_word_suffix"});

  const Json normalizers = hf_steps(tokenizer.value("normalizer", Json()), "normalizers");
  const Json steps = hf_steps(tokenizer.value("pre_tokenizer", Json()), "pretokenizers");
  const bool is_byte_level = !steps.empty() && steps.back().at("type") == "ByteLevel";
  if (is_byte_level) {
    read_byte_level(model, normalizers, steps, metadata);
  } else {
    read_sentence_piece(model, normalizers, steps, metadata);
  }
  check_added_tokens(tokenizer, !is_byte_level && !normalizers.empty());
}

}  // namespace trivet
