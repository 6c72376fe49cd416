#include "serving/library/model_files.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "base/printable.h"
#include "files/safetensors/reader.h"

namespace trivet {
namespace {

constexpr auto kSmallFiles = std::to_array<std::string_view>(
    {"generation_config.json", "hadamard_packing.json", "tokenizer.json", "tokenizer_config.json",
     "special_tokens_map.json", "tokenizer.model", "vocab.json", "merges.txt", "tekken.json",
     "chat_template.jinja", "chat_template.json", "preprocessor_config.json", "processor_config.json",
     "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"});

/// sentence-transformers keeps each further module in a folder such as "1_Pooling" or "2_Dense".
bool is_module_file(const std::string& path) {
  const std::string_view name = std::string_view{path}.substr(path.find('/') + 1);
  return path.size() > 2 && path[0] >= '1' && path[0] <= '9' && path[1] == '_' &&
         (name == kConfigFile || name == kSafetensorsFile);
}

bool has_path(const std::vector<std::string>& paths, std::string_view path) {
  return std::ranges::find(paths, path) != paths.end();
}

}  // namespace

bool has_all(const std::vector<std::string>& paths, const std::vector<std::string>& wanted) {
  return std::ranges::all_of(wanted, [&](const std::string& path) { return has_path(paths, path); });
}

std::string choose_gguf(const hub::Request& request, const std::vector<std::string>& models) {
  const std::vector<std::string> matches = hub::matching_models(models, request.quant);
  if (matches.empty()) {
    fail("{0} has no {1} file; write {0}:QUANT with one of {2}", request.repository,
         request.quant.empty() ? hub::kDefaultQuant : printable(request.quant), hub::list_choices(models));
  }
  if (matches.size() > 1) {
    log_warning(
        fmt::format("several files match; taking {}. For another, such as {}, put its name after the colon",
                    matches[0], matches[1]));
  }
  return matches.front();
}

bool has_safetensors(const std::vector<std::string>& paths) {
  return has_path(paths, kConfigFile) &&
         (has_path(paths, kSafetensorsFile) || has_path(paths, kSafetensorsIndex));
}

void require_folder_model(const hub::Request& request, const std::vector<std::string>& paths) {
  if (!has_safetensors(paths))
    fail("{} has neither GGUF files nor a safetensors model; choose another repository", request.repository);
  if (!request.quant.empty() && find_recipe(request.quant) == nullptr) {
    fail("{} has no GGUF files, and Trivet cannot make '{}'; choose one of {}", request.repository,
         printable(request.quant), recipe_names());
  }
}

std::vector<std::string> small_files(const std::vector<std::string>& paths) {
  std::vector<std::string> wanted;
  for (const std::string& path : paths) {
    if (std::ranges::count(kSmallFiles, path) > 0 || path.starts_with("additional_chat_templates/") ||
        is_module_file(path))
      wanted.push_back(path);
  }
  if (!has_path(paths, kSafetensorsFile)) wanted.emplace_back(kSafetensorsIndex);
  return wanted;
}

std::vector<std::string> weight_files(const std::filesystem::path& folder,
                                      const std::vector<std::string>& paths) {
  if (has_path(paths, kSafetensorsFile)) return {std::string(kSafetensorsFile)};
  const std::set<std::string> shards = shard_names(folder / kSafetensorsIndex);
  return {shards.begin(), shards.end()};
}

std::string quantized_name(std::string_view repository, const Recipe& recipe) {
  return fmt::format("{}-{}.gguf", repository.substr(repository.find('/') + 1), recipe.name);
}

}  // namespace trivet
