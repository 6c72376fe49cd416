#include "serving/fetch_model.h"

#include <optional>

#include "base/fail.h"
#include "hub/cache.h"
#include "models/import/huggingface/config.h"
#include "models/import/open_model.h"
#include "serving/library/model_files.h"
#include "serving/library/towers.h"
#include "tools/quantize/quantize.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

/// Finds the GGUF file or the folder that a request stands for, on the hub or in the cache.
class Fetch {
 public:
  Fetch(const hub::Request& request, const Progress& progress) : request_(request), progress_(progress) {}

  fs::path run(HubFailure on_failure, WithTower with_tower) const {
    if (!settings_.offline_by.empty()) {
      if (const auto cached = find_cached()) return quantize_if_asked(*cached);
      fail("{} is not in the cache at {}, and {} is set; unset it to download the model", request_.text(),
           settings_.cache.string(), settings_.offline_by);
    }
    std::optional<hub::Repository> repository;
    try {
      repository.emplace(settings_, request_.repository, request_.revision);
    } catch (const Error& error) {
      const auto cached = on_failure == HubFailure::UsesCache ? find_cached() : std::nullopt;
      if (!cached) throw;
      log_warning(fmt::format("using the cached copy, since {}", error.what()));
      return quantize_if_asked(*cached);
    }
    const std::vector<std::string> models = hub::gguf_models(repository->paths());
    return models.empty() ? download_folder(*repository)
                          : download_gguf(*repository, choose_gguf(request_, models), on_failure, with_tower);
  }

  /// A GGUF file, or a snapshot that has the folder or what was quantized from it.
  std::optional<fs::path> find_cached() const {
    for (const fs::path& snapshot : cache_.snapshots(request_.revision)) {
      const std::vector<std::string> paths = hub::snapshot_paths(snapshot);
      for (const std::string& model : hub::matching_models(hub::gguf_models(paths), request_.quant)) {
        if (has_all(paths, hub::model_parts(model))) return snapshot / model;
      }
      const bool folder_will_do = request_.quant.empty() || recipe() != nullptr;
      if (is_quantized(snapshot) ||
          (folder_will_do && has_safetensors(paths) && has_all(paths, weight_files(snapshot, paths)))) {
        return snapshot;
      }
    }
    return std::nullopt;
  }

 private:
  fs::path download_gguf(const hub::Repository& repository, const std::string& model, HubFailure on_failure,
                         WithTower with_tower) const {
    cache_.add(repository, hub::model_parts(model), progress_);
    const std::optional<std::string> mmproj = choose_mmproj(repository.paths(), model);
    try {
      if (mmproj && with_tower == WithTower::Yes) cache_.add(repository, {*mmproj}, progress_);
    } catch (const Error& error) {
      if (on_failure == HubFailure::Throws) throw;
      log_warning(fmt::format("the model's vision tower was not downloaded, since {}", error.what()));
    }
    cache_.set_ref(repository);
    return cache_.snapshot(repository.commit()) / model;
  }

  fs::path download_folder(const hub::Repository& repository) const {
    const std::vector<std::string> paths = repository.paths();
    require_folder_model(request_, paths);
    const fs::path snapshot = cache_.snapshot(repository.commit());
    // The user may have removed the folder, and kept what was made from it.
    if (!is_quantized(snapshot)) {
      cache_.add(repository, {std::string(kConfigFile)}, progress_);
      // A model that cannot run is refused before its weights are downloaded.
      read_hf_config(snapshot);
      // The weights come last, so a snapshot that has them is complete.
      cache_.add(repository, small_files(paths), progress_);
      cache_.add(repository, weight_files(snapshot, paths), progress_);
    }
    cache_.set_ref(repository);
    return quantize_if_asked(snapshot);
  }

  const Recipe* recipe() const { return find_recipe(request_.quant); }

  fs::path quantized_path(const fs::path& snapshot) const {
    return cache_.derived_folder(snapshot) / quantized_name(request_.repository, *recipe());
  }

  bool is_quantized(const fs::path& snapshot) const {
    return recipe() != nullptr && exists(snapshot) && exists(quantized_path(snapshot));
  }

  fs::path quantize_if_asked(const fs::path& snapshot) const {
    if (request_.quant.empty() || !is_directory(snapshot)) return snapshot;
    fs::path output = quantized_path(snapshot);
    if (exists(output)) return output;
    const FileLock held = cache_.lock(output.filename().string(), progress_);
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

fs::path fetch_model(const hub::Request& request, const Progress& progress, HubFailure on_failure,
                     WithTower with_tower) {
  return Fetch(request, progress).run(on_failure, with_tower);
}

bool is_in_cache(const hub::Request& request) { return Fetch(request, {}).find_cached().has_value(); }

}  // namespace trivet
