#include "serving/fetch_model.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/fail.h"
#include "base/printable.h"
#include "files/safetensors/reader.h"
#include "hub/cache.h"
#include "hub/choice.h"
#include "models/import/huggingface/config.h"
#include "models/import/open_model.h"
#include "tools/quantize/quantize.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kConfig = "config.json";

/// What a folder may need besides its config and its weights.
constexpr std::array<std::string_view, 9> kSmallFiles{"generation_config.json",
                                                      "tokenizer.json",
                                                      "tokenizer_config.json",
                                                      "special_tokens_map.json",
                                                      "tokenizer.model",
                                                      "vocab.json",
                                                      "merges.txt",
                                                      "tekken.json",
                                                      "chat_template.jinja"};

bool contains(const std::vector<std::string>& paths, std::string_view path) {
  return std::ranges::find(paths, path) != paths.end();
}

bool has_safetensors(const std::vector<std::string>& paths) {
  return contains(paths, kConfig) &&
         (contains(paths, kSafetensorsFile) || contains(paths, kSafetensorsIndex));
}

/// Finds the GGUF file or the folder that a request stands for, on the hub or in the cache.
class Fetch {
 public:
  Fetch(std::string_view request, const Progress& progress)
      : request_(hub::Request::parse(request)), progress_(progress) {}

  fs::path run() const {
    if (!settings_.offline_by.empty()) {
      if (const auto cached = find_cached()) return *cached;
      fail("{}{}{} is not in the cache at {}, and {} is set; unset it to download the model",
           request_.repository, request_.quant.empty() ? "" : ":", printable(request_.quant),
           settings_.cache.string(), settings_.offline_by);
    }
    std::optional<hub::Repository> repository;
    try {
      repository.emplace(settings_, request_.repository);
    } catch (const Error& error) {
      const auto cached = find_cached();
      if (!cached) throw;
      log_warning(fmt::format("using the cached copy, since {}", error.what()));
      return *cached;
    }
    const std::vector<std::string> models = hub::gguf_models(repository->paths());
    return models.empty() ? download_folder(*repository) : download_gguf(*repository, models);
  }

 private:
  fs::path download_gguf(const hub::Repository& repository, const std::vector<std::string>& models) const {
    const std::vector<std::string> matches = hub::matching_models(models, request_.quant);
    if (matches.empty()) {
      fail("{0} has no {1} file; write {0}:QUANT with one of {2}", request_.repository,
           request_.quant.empty() ? hub::kDefaultQuant : printable(request_.quant),
           hub::list_choices(models));
    }
    if (matches.size() > 1) {
      log_warning(
          fmt::format("several files match; taking {}. For another, such as {}, put its name after the colon",
                      matches[0], matches[1]));
    }
    cache_.add(repository, hub::model_parts(matches.front()), progress_);
    cache_.set_main(repository.commit());
    return cache_.snapshot(repository.commit()) / matches.front();
  }

  fs::path download_folder(const hub::Repository& repository) const {
    const std::vector<std::string> paths = repository.paths();
    if (!has_safetensors(paths))
      fail("{} has neither GGUF files nor a safetensors model; choose another repository",
           request_.repository);
    if (!request_.quant.empty() && recipe() == nullptr) {
      fail("{} has no GGUF files, and Trivet cannot make '{}'; choose one of {}", request_.repository,
           printable(request_.quant), recipe_names());
    }
    const fs::path snapshot = cache_.snapshot(repository.commit());
    cache_.add(repository, {std::string(kConfig)}, progress_);
    // A model that cannot run is refused before its weights are downloaded.
    read_hf_config(snapshot);
    // The weights come last, so a snapshot that has them is complete.
    cache_.add(repository, small_files(paths), progress_);
    cache_.add(repository, weight_files(snapshot, paths), progress_);
    cache_.set_main(repository.commit());
    return quantize_if_asked(snapshot);
  }

  static std::vector<std::string> small_files(const std::vector<std::string>& paths) {
    std::vector<std::string> wanted;
    for (const std::string& path : paths) {
      if (std::ranges::count(kSmallFiles, path) > 0 || path.starts_with("additional_chat_templates/"))
        wanted.push_back(path);
    }
    if (!contains(paths, kSafetensorsFile)) wanted.emplace_back(kSafetensorsIndex);
    return wanted;
  }

  static std::vector<std::string> weight_files(const fs::path& snapshot,
                                               const std::vector<std::string>& paths) {
    if (contains(paths, kSafetensorsFile)) return {std::string(kSafetensorsFile)};
    const std::set<std::string> shards = shard_names(snapshot / kSafetensorsIndex);
    return {shards.begin(), shards.end()};
  }

  std::optional<fs::path> find_cached() const {
    for (const fs::path& snapshot : cache_.snapshots()) {
      const std::vector<std::string> paths = hub::snapshot_paths(snapshot);
      const auto is_cached = [&](const std::string& path) { return contains(paths, path); };
      for (const std::string& model : hub::matching_models(hub::gguf_models(paths), request_.quant)) {
        if (std::ranges::all_of(hub::model_parts(model), is_cached)) return snapshot / model;
      }
      const bool folder_will_do = request_.quant.empty() || recipe() != nullptr;
      if (folder_will_do && has_safetensors(paths) &&
          std::ranges::all_of(weight_files(snapshot, paths), is_cached)) {
        return quantize_if_asked(snapshot);
      }
    }
    return std::nullopt;
  }

  const Recipe* recipe() const { return find_recipe(request_.quant); }

  fs::path quantize_if_asked(const fs::path& snapshot) const {
    if (request_.quant.empty()) return snapshot;
    const std::string name =
        fmt::format("{}-{}.gguf", fs::path(request_.repository).filename().string(), recipe()->name);
    fs::path output = cache_.derived_folder(snapshot) / name;
    if (exists(output)) return output;
    const FileLock held = cache_.lock(name, progress_);
    if (exists(output)) return output;
    log_info(
        fmt::format("quantizing {} to {}; later runs use the result", request_.repository, recipe()->name));
    make_folder(output.parent_path());
    quantize_model(open_model(snapshot), output, *recipe(), 0, progress_);
    return output;
  }

  hub::Request request_;
  const Progress& progress_;
  hub::Settings settings_ = hub::Settings::from_environment();
  hub::Cache cache_{settings_.cache, request_.repository};
};

}  // namespace

fs::path fetch_model(std::string_view repo_and_quant, const Progress& progress) {
  return Fetch(repo_and_quant, progress).run();
}

}  // namespace trivet
