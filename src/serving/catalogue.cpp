#include "serving/catalogue.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/ascii.h"
#include "base/comma_list.h"
#include "base/fail.h"
#include "base/printable.h"
#include "hub/cache.h"
#include "hub/hash.h"
#include "hub/ollama_store.h"
#include "hub/settings.h"
#include "serving/fetch_model.h"
#include "serving/library/cached_models.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

std::chrono::system_clock::time_point modified_time(const fs::path& file) {
  return std::chrono::file_clock::to_sys(last_write_time(file));
}

LocalModel as_local(const CachedModel& cached) {
  LocalModel model{.name = cached.name.text(), .path = cached.path};
  // A blob is named by its hash, and any other file lies in a folder that is named by a commit.
  std::string identity;
  for (const fs::path& file : stored_files(cached.files)) {
    model.bytes += file_size(file);
    model.modified = std::max(model.modified, modified_time(file));
    identity += (file.parent_path().filename() / file.filename()).string();
  }
  model.digest = hub::sha256(identity);
  return model;
}

LocalModel as_local(const hub::OllamaModel& model) {
  if (!model.obstacle.empty()) fail("Trivet cannot run Ollama's {}: {}", model.name, model.obstacle);
  return {.name = model.name,
          .path = model.weights,
          .bytes = file_size(model.weights),
          .modified = modified_time(model.manifest),
          .source = LocalModel::Source::Ollama,
          .digest = model.digest,
          .note = model.unused.empty() ? ""
                                       : fmt::format("Trivet runs the GGUF file of {} without Ollama's {}",
                                                     model.name, model.unused)};
}

std::optional<hub::OllamaModel> find_in_ollama(std::string_view name) {
  const std::string wanted = ascii_lower(name);
  for (hub::OllamaModel& model : hub::ollama_models()) {
    if (ascii_lower(model.name) == wanted || ascii_lower(model.name) == wanted + ":latest")
      return std::move(model);
  }
  return std::nullopt;
}

[[noreturn]] void fail_unknown_model(std::string_view name) {
  constexpr int kMaxSuggestions = 5;
  const hub::Request request = hub::Request::split(name);
  const std::string word = ascii_lower(request.repository.substr(request.repository.rfind('/') + 1));
  std::string similar;
  for (int count = 0; const LocalModel& model : local_models()) {
    if (!word.empty() && ascii_lower(model.name).find(word) != std::string::npos &&
        ++count <= kMaxSuggestions)
      add_to_list(similar, model.name);
  }
  throw UnknownModel(
      fmt::format("no local model is named '{}'; {}'trivet list' shows the names, and 'trivet pull {}' "
                  "downloads from Hugging Face",
                  printable(name), similar.empty() ? "" : fmt::format("did you mean {}? ", similar),
                  request.is_valid() ? printable(request.text()) : "OWNER/NAME"));
}

const CachedModel& only_match(const std::vector<CachedModel>& matches, std::string_view name) {
  if (matches.empty()) fail_unknown_model(name);
  if (matches.size() == 1) return matches.front();
  std::vector<std::string> names;
  for (const CachedModel& model : matches) names.push_back(model.name.text());
  std::ranges::sort(names);
  std::string list;
  for (const std::string& one : names) add_to_list(list, one);
  throw UnknownModel(fmt::format("'{}' stands for several models; write one of {}", printable(name), list),
                     /*is_ambiguous=*/true);
}

/// Whether `name` is a cached model's own name, which then comes before a model of Ollama's.
bool is_full_name(const std::vector<CachedModel>& matches, std::string_view name) {
  return matches.size() == 1 && ascii_lower(matches.front().name.text()) == ascii_lower(name);
}

}  // namespace

Inventory take_inventory() {
  Inventory inventory;
  const fs::path root = hub::find_cache();
  for (const std::string& repository : hub::Cache::repositories(root)) {
    try {
      for (const CachedModel& model : cached_models(root, repository))
        (model.is_unfinished() ? inventory.unfinished : inventory.models).push_back(as_local(model));
    } catch (const std::runtime_error& error) {
      inventory.omissions.push_back(fmt::format("cannot read {} in the cache: {}", repository, error.what()));
    }
  }
  for (const hub::OllamaModel& model : hub::ollama_models()) {
    try {
      inventory.models.push_back(as_local(model));
    } catch (const std::runtime_error& error) {
      inventory.omissions.emplace_back(error.what());
    }
  }
  std::vector<fs::path> folders{root};
  for (const fs::path& store : hub::ollama_stores()) folders.push_back(store / "manifests");
  for (const fs::path& folder : folders) {
    std::error_code error;
    if (const fs::directory_iterator entries(folder, error); error == std::errc::permission_denied)
      inventory.omissions.push_back(
          fmt::format("this user may not read {}; join its group", folder.string()));
  }
  for (std::vector<LocalModel>* models : {&inventory.models, &inventory.unfinished})
    std::ranges::sort(*models, {}, [](const LocalModel& model) { return ascii_lower(model.name); });
  return inventory;
}

std::vector<LocalModel> local_models() { return take_inventory().models; }

LocalModel find_local_model(std::string_view name) {
  const hub::Request request = hub::Request::split(name);
  std::vector<CachedModel> matches = match_cached_models(hub::find_cache(), request);
  std::erase_if(matches, [](const CachedModel& model) { return model.is_unfinished(); });
  if (!is_full_name(matches, name)) {
    if (const auto model = find_in_ollama(name)) return as_local(*model);
  }
  // Among one repository's quantizations, the default is the one that `pull_model` would get.
  const auto is_default = [](const CachedModel& model) {
    return ascii_upper(model.name.quant) == hub::kDefaultQuant;
  };
  const auto is_beside_first = [&](const CachedModel& model) {
    return model.name.repository == matches[0].name.repository;
  };
  if (request.quant.empty() && std::ranges::all_of(matches, is_beside_first)) {
    if (const auto usual = std::ranges::find_if(matches, is_default); usual != matches.end())
      return as_local(*usual);
  }
  return as_local(only_match(matches, name));
}

LocalModel pull_model(std::string_view name, const Progress& progress) {
  const hub::Request request = hub::Request::parse(name);
  const fs::path path = fetch_model(request, progress, HubFailure::Throws);
  for (const CachedModel& model : cached_models(hub::find_cache(), request.repository)) {
    if (model.path == path) return as_local(model);
  }
  fail("{} was removed as soon as it had arrived; try again", request.text());
}

ModelRemoval prepare_removal(std::string_view name) {
  const fs::path root = hub::find_cache();
  const hub::Request request = hub::Request::split(name);
  const std::vector<CachedModel> matches = match_cached_models(root, request);
  if (const auto model = is_full_name(matches, name) ? std::nullopt : find_in_ollama(name))
    fail("{0} is Ollama's, and Trivet leaves Ollama's files alone; remove it with 'ollama rm {0}'",
         model->name);
  const CachedModel& model = only_match(matches, name);
  // A near match will do for running. Here it might be what is left after the model that was meant has gone.
  const bool is_meant = ascii_lower(request.quant) == ascii_lower(model.name.quant) ||
                        (!model.gguf.empty() && (request.quant.empty() || request.quant == model.gguf));
  if (!is_meant) fail_unknown_model(name);
  std::vector<fs::path> needed;
  for (const hub::OllamaModel& other : hub::ollama_models()) needed.push_back(other.weights);
  std::vector<fs::path> files = model.files;
  files.insert(files.end(), model.last_used_files.begin(), model.last_used_files.end());
  return {model.name.text(), hub::Removal(root, model.name.repository, files, std::move(needed))};
}

}  // namespace trivet
