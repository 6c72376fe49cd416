#include "files/vocabulary/hf_tokenizer.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/fail.h"
#include "base/printable.h"
#include "files/json/limits.h"
#include "files/json/sidecar_file.h"
#include "files/vocabulary/hf_encoder_tokenizer.h"
#include "files/vocabulary/hf_tokenizer_pipeline.h"
#include "files/vocabulary/hf_tokenizer_vocabulary.h"
#include "files/vocabulary/keys.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;
namespace keys = tokenizer_keys;
using Json = nlohmann::json;

/// An empty object if there is no such file.
Json read_object(const fs::path& path) {
  if (!fs::exists(path)) return Json::object();
  const std::string text = read_sidecar_json(path);
  const std::string name = path.filename();
  check_json_limits(text, name, kModelJsonLimits);
  try {
    Json value = Json::parse(text);
    if (!value.is_object()) fail("{} is not a JSON object", name);
    return value;
  } catch (const Json::parse_error& error) {
    const std::string_view cause = error.what();
    fail("{} is cut short or mistyped ({})", name, printable(cause.substr(cause.find(' ') + 1)));
  }
}

int64_t id_of(const std::string& spelling, const Metadata& metadata) {
  const auto& tokens = metadata.get<std::vector<std::string>>(keys::kTokens);
  const auto found = std::find(tokens.begin(), tokens.end(), spelling);
  if (found == tokens.end()) fail("its special token '{}' is not in its vocabulary", printable(spelling));
  return found - tokens.begin();
}

/// A setting that holds one id, a list of them, or null.
std::vector<int64_t> ids_in(const Json& config, const std::string& name) {
  const Json value = config.value(name, Json());
  if (value.is_null() || (value.is_number() && value < 0)) return {};
  std::vector<int64_t> ids;
  for (const Json& id : value) ids.push_back(hf_token_id(id));
  return ids;
}

/// Finds BOS, EOS, UNK and PAD by their text in the tokenizer's settings, or else by id in the model's
/// config.
void read_special_tokens(const Json& settings, const fs::path& folder, Metadata& metadata) {
  const Json map = read_object(folder / "special_tokens_map.json");
  Json config = read_object(folder / "config.json");
  // A multimodal model has its text settings in `text_config`.
  if (const Json text = config.value("text_config", Json()); text.is_object()) config.update(text);
  const auto size = std::ssize(metadata.get<std::vector<std::string>>(keys::kTokens));
  for (const auto& [name, key] : {std::pair{"bos_token", keys::kBos},
                                  {"eos_token", keys::kEos},
                                  {"unk_token", keys::kUnknown},
                                  {"pad_token", keys::kPadding}}) {
    const Json token = settings.value(name, map.value(name, Json()));
    const std::vector<int64_t> ids = ids_in(config, std::string(name) + "_id");
    if (!token.is_null()) {
      metadata.set(key, id_of(token.is_object() ? token.at("content") : token, metadata));
    } else if (!ids.empty() && ids.front() < size) {
      metadata.set(key, ids.front());
    }
  }
}

/// Reads the tokens that a TemplateProcessing step puts around a text: at most one on each side.
void read_text_frame(const Json& frame, Metadata& metadata) {
  // An embedder ends no reply, so its EOS is whichever token ends a text.
  const bool is_embedder =
      metadata.contains(metadata.get_or<std::string>("general.architecture", "") + ".pooling_type");
  for (const Json& item : frame) {
    if (item.contains("Sequence")) continue;
    const bool is_first = &item == &frame.front();
    const char* key = is_first ? keys::kBos : keys::kEos;
    const int64_t id = id_of(item.at("SpecialToken").at("id"), metadata);
    if ((!is_first && &item != &frame.back()) || (!is_embedder && metadata.get_or(key, id) != id)) {
      fail("its post-processor adds {}, and only BOS before a text and EOS after it are supported",
           item.dump());
    }
    metadata.set(key, id);
    metadata.set(is_first ? keys::kAddBos : keys::kAddEos, true);
  }
}

/// If the model's family has already asked for BOS, the files cannot turn it off.
void read_added_ends(const Json& tokenizer, const Json& settings, Metadata& metadata) {
  const bool needs_bos = metadata.get_or(keys::kAddBos, false);
  metadata.set(keys::kAddBos, false);
  for (const Json& step : hf_steps(tokenizer.value("post_processor", Json()), "processors")) {
    if (step.at("type") == "TemplateProcessing") {
      read_text_frame(step.at("single"), metadata);
    } else if (step.at("type") != "ByteLevel") {
      fail("its post-processor {} is not supported", step.at("type").dump());
    }
  }
  for (const auto& [name, key] :
       {std::pair{"add_bos_token", keys::kAddBos}, {"add_eos_token", keys::kAddEos}}) {
    if (const Json flag = settings.value(name, Json()); !flag.is_null()) metadata.set(key, flag.get<bool>());
  }
  if (needs_bos) metadata.set(keys::kAddBos, true);
}

/// The standard keys have room for two end tokens besides EOS, and kEndTokens for all.
void read_reply_ends(const Json& generation, Metadata& metadata) {
  std::vector<int64_t> ends = ids_in(generation, "eos_token_id");
  std::erase(ends, metadata.get_or<int64_t>(keys::kEos, -1));
  constexpr std::array kSpareKeys{keys::kEndOfTurn, keys::kEndOfMessage};
  for (size_t i = 0; i < std::min(ends.size(), kSpareKeys.size()); ++i)
    metadata.set(kSpareKeys.at(i), ends[i]);
  if (ends.size() > kSpareKeys.size()) metadata.set(keys::kEndTokens, std::move(ends));
}

/// Maps each template's name to its source. Template files override the settings, as in transformers.
Json chat_templates(const Json& settings, const fs::path& folder) {
  Json templates = Json::object();
  if (const fs::path path = folder / "chat_template.jinja"; fs::exists(path))
    templates["default"] = read_sidecar_file(path);
  if (const fs::path more = folder / "additional_chat_templates"; fs::is_directory(more)) {
    for (const auto& entry : fs::directory_iterator(more)) {
      const fs::path& path = entry.path();
      if (path.extension() == ".jinja") templates[path.stem().string()] = read_sidecar_file(path);
    }
  }
  if (!templates.empty()) return templates;

  // A model that takes images may have only its processor's template.
  const Json given = settings.value(
      "chat_template", read_object(folder / "chat_template.json").value("chat_template", Json()));
  if (given.is_string()) return {{"default", given}};
  for (const Json& named : given) templates[named.at("name").get<std::string>()] = named.at("template");
  return templates;
}

void read_chat_templates(const Json& templates, Metadata& metadata) {
  std::vector<std::string> names;
  for (const auto& [name, source] : templates.get_ref<const Json::object_t&>()) {
    if (name != "default") names.push_back(name);
    metadata.set(keys::kChatTemplate + (name == "default" ? "" : "." + name), source.get<std::string>());
  }
  if (!names.empty()) metadata.set("tokenizer.chat_templates", std::move(names));
}

/// A text model may share its tokenizer with a multimodal one, and lack the rows for its last control tokens.
/// They are left out, unless a chat template would write them.
void drop_tokens_without_rows(Json& tokenizer, int64_t rows, const Json& templates) {
  if (!tokenizer.value("added_tokens", Json()).is_array()) return;
  std::erase_if(tokenizer["added_tokens"].get_ref<Json::array_t&>(), [&](const Json& token) {
    if (hf_token_id(token.at("id")) < rows || !token.value("special", false)) return false;
    const auto& spelling = token.at("content").get_ref<const std::string&>();
    return std::none_of(templates.begin(), templates.end(), [&](const Json& source) {
      return source.get_ref<const std::string&>().find(spelling) != std::string::npos;
    });
  });
}

void read_tokenizer(const fs::path& folder, int64_t vocabulary_size, Metadata& metadata) {
  Json tokenizer = read_object(folder / "tokenizer.json");
  const Json settings = read_object(folder / "tokenizer_config.json");
  const Json templates = chat_templates(settings, folder);
  drop_tokens_without_rows(tokenizer, vocabulary_size, templates);
  if (!read_encoder_pipeline(tokenizer, metadata)) read_hf_pipeline(tokenizer, metadata);
  read_hf_vocabulary(tokenizer, vocabulary_size, metadata);
  read_special_tokens(settings, folder, metadata);
  read_added_ends(tokenizer, settings, metadata);
  const Json generation = read_object(folder / "generation_config.json");
  read_reply_ends(generation, metadata);
  if (auto ids = ids_in(generation, "suppress_tokens"); !ids.empty())
    metadata.set(keys::kSuppressed, std::move(ids));
  read_chat_templates(templates, metadata);
}

}  // namespace

void read_hf_tokenizer(const fs::path& folder, int64_t vocabulary_size, Metadata& metadata) {
  if (!fs::exists(folder / "tokenizer.json")) {
    for (const char* name : {"tokenizer.model", "vocab.json", "tekken.json"}) {
      if (!fs::exists(folder / name)) continue;
      fail("{} has {} but no tokenizer.json; write one with transformers' AutoTokenizer and save_pretrained",
           folder.string(), name);
    }
    metadata.set(keys::kModel, std::string("none"));
    return;
  }
  try {
    read_tokenizer(folder, vocabulary_size, metadata);
  } catch (const Error& error) {
    fail("cannot use the tokenizer in {}: {}; try a GGUF file of this model", folder.string(), error.what());
  } catch (const Json::exception& error) {
    fail("the tokenizer files in {} are malformed ({}); download them again", folder.string(), error.what());
  }
}

}  // namespace trivet
