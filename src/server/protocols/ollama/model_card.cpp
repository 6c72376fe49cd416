#include "server/protocols/ollama/model_card.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>
#include <variant>

#include "chat/dialect.h"
#include "chat/prompt/infill.h"
#include "models/import/open_model.h"
#include "server/protocols/ollama/wire.h"
#include "serving/library/towers.h"
#include "serving/model_kind.h"
#include "tools/quantize/recipe.h"

namespace trivet {
namespace {

/// Files are read one at a time, since each vocabulary takes tens of megabytes.
std::mutex header_mutex;

int64_t count_parameters(const ModelFile& file) {
  int64_t count = 0;
  for (const Tensor& tensor : file.tensors) count += tensor.rows() * tensor.columns();
  return count;
}

/// The name of the file's type, or else of the format that takes the most bytes.
std::string_view quantization_of(const ModelFile& file) {
  const auto* file_type = file.metadata.find_if_type<int64_t>("general.file_type");
  const auto* recipe =
      std::ranges::find(kRecipes, file_type != nullptr ? *file_type : -1, &Recipe::file_type);
  if (recipe != kRecipes.end()) return recipe->name;
  std::map<TensorType, size_t> bytes;
  for (const Tensor& tensor : file.tensors) bytes[tensor.type] += tensor.bytes();
  const auto most = std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; });
  return most != bytes.end() ? type_info(most->first).name : "";
}

Json details_json(const std::string& family, const std::string& size, std::string_view quantization) {
  return {{"parent_model", ""},     {"format", "gguf"},
          {"family", family},       {"families", Json::array({family})},
          {"parameter_size", size}, {"quantization_level", quantization}};
}

Json details_of(const ModelFile& file) {
  const double millions = static_cast<double>(count_parameters(file)) / 1e6;
  return details_json(
      file.metadata.get<std::string>("general.architecture"),
      millions >= 1000 ? fmt::format("{:.1f}B", millions / 1000) : fmt::format("{:.2f}M", millions),
      quantization_of(file));
}

/// The tokenizer's keys are left out, since they hold the whole vocabulary.
Json model_info_of(const ModelFile& file) {
  Json info{{"general.parameter_count", count_parameters(file)}};
  for (const auto& [key, entry] : file.metadata.entries()) {
    if (!key.starts_with("tokenizer."))
      info[key] = std::visit([](const auto& value) { return Json(value); }, entry.value);
  }
  return info;
}

bool has_usable_tower(const ModelFile& file) try {
  if (!find_tower(file.path)) return false;
  Model model(file);
  attach_tower(model, {});
  return model.tower() != nullptr;
} catch (const Error&) {
  return false;
}

Json card_of(const ModelFile& file) {
  const Tokenizer tokenizer(file.metadata);
  const std::optional<ChatTemplate> chat_template = ChatTemplate::of(file.metadata);
  const Dialect dialect(tokenizer, chat_template);
  std::string source = file.metadata.get_or<std::string>("tokenizer.chat_template", "");

  Json capabilities = Json::array({"completion"});
  if (chat_template && dialect.warning().empty()) capabilities.push_back("tools");
  if (!dialect.think_tags().close.empty()) capabilities.push_back("thinking");
  if (has_usable_tower(file)) capabilities.push_back("vision");
  if (InfillFormat(tokenizer, file.metadata).is_supported()) {
    capabilities.push_back("insert");
    // Continue sends a suffix only if it finds this word in the template.
    source += "{# Takes a .Suffix #}";
  }
  if (const ModelKind kind = kind_of(file); kind != ModelKind::Generator)
    capabilities = Json::array({kind == ModelKind::Embedder ? "embedding" : "rerank"});
  return {{"details", details_of(file)},
          {"capabilities", capabilities},
          {"template", source},
          {"parameters", ""},
          {"model_info", model_info_of(file)}};
}

/// Reads a model's file only the first time.
template <Json (*kDescribe)(const ModelFile&)>
Json remembered(const LocalModel& model) {
  static std::map<std::string, Json> known_by_digest;
  const std::scoped_lock lock(header_mutex);
  if (!known_by_digest.contains(model.digest))
    known_by_digest.emplace(model.digest, kDescribe(open_model(model.path)));
  return known_by_digest.at(model.digest);
}

}  // namespace

Json ollama_details(const LocalModel& model) try {
  return remembered<details_of>(model);
} catch (const Error&) {
  return details_json("", "", "");  // Whoever asks for the model itself learns why.
}

Json ollama_model_card(const LocalModel& model) {
  Json card = remembered<card_of>(model);
  card["modified_at"] = rfc3339_time(model.modified);
  return card;
}

}  // namespace trivet
