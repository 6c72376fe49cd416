#include "serving/library/cached_models.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/ascii.h"
#include "base/error.h"
#include "files/gguf/split.h"
#include "hub/cache.h"
#include "models/import/huggingface/config.h"
#include "serving/library/model_files.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

/// The digits of a commit in a model's name.
constexpr size_t kCommitDigits = 7;

class RepositoryScan {
 public:
  RepositoryScan(const fs::path& root, const std::string& repository)
      : cache_(root, repository), repository_(repository) {}

  std::vector<CachedModel> of_all_revisions() {
    std::set<fs::path> seen;
    for (const fs::path& snapshot : cache_.snapshots("")) {
      seen.insert(snapshot);
      for (CachedModel& model : models_in(snapshot)) add_from_main(std::move(model), snapshot);
    }
    for (const auto& [revision, commit] : cache_.refs()) {
      for (const fs::path& snapshot : cache_.snapshots(revision)) {
        if (seen.insert(snapshot).second) add_revision(revision, snapshot);
      }
    }
    name_quants();
    add_unfinished();
    return std::move(models_);
  }

  std::vector<CachedModel> of_revision(const std::string& revision) {
    for (const fs::path& snapshot : cache_.snapshots(revision)) add_revision(revision, snapshot);
    name_quants();
    return std::move(models_);
  }

 private:
  void add_revision(const std::string& revision, const fs::path& snapshot) {
    for (CachedModel& model : models_in(snapshot)) {
      model.name.revision = revision;
      models_.push_back(std::move(model));
    }
  }

  /// The newest copy has the plain name. An earlier one joins it if it has the same bytes, as after a commit
  /// that changed only the README, and is named by its commit if not.
  void add_from_main(CachedModel model, const fs::path& snapshot) {
    const auto newest = std::ranges::find_if(models_, [&](const CachedModel& other) {
      return other.gguf == model.gguf && other.name.quant == model.name.quant;
    });
    if (newest != models_.end() && stored_files(newest->files) == stored_files(model.files)) {
      std::ranges::move(model.files, std::back_inserter(newest->files));
      std::ranges::move(model.last_used_files, std::back_inserter(newest->last_used_files));
      return;
    }
    if (newest != models_.end()) model.name.revision = snapshot.filename().string().substr(0, kCommitDigits);
    models_.push_back(std::move(model));
  }

  std::vector<CachedModel> models_in(const fs::path& snapshot) {
    const std::vector<std::string> paths = hub::snapshot_paths(snapshot);
    const auto files_among = [&](const std::vector<std::string>& wanted) {
      std::vector<fs::path> files;
      for (const std::string& path : wanted) {
        if (has_all(paths, {path})) files.push_back(snapshot / path);
      }
      return files;
    };
    std::vector<CachedModel> found;
    for (const std::string& model : hub::gguf_models(paths)) {
      if (const std::vector<std::string> parts = hub::model_parts(model); has_all(paths, parts))
        found.push_back({{repository_}, snapshot / model, model, files_among(parts)});
    }
    if (found.size() == 1) found.front().last_used_files = files_among(hub::mmproj_files(paths));
    for (const std::string& path : paths) {
      if (SplitName::parse(path) && !has_all(paths, hub::model_parts(path)))
        unfinished_.push_back(snapshot / path);
    }
    if (const std::vector<std::string> wanted = folder_files(snapshot, paths); !wanted.empty()) {
      if (has_all(paths, wanted)) {
        found.push_back({{repository_}, snapshot, "", files_among(wanted)});
      } else {
        std::ranges::move(files_among(wanted), std::back_inserter(unfinished_));
      }
    }
    for (const Recipe& recipe : kRecipes) {
      const fs::path file = cache_.derived_folder(snapshot) / quantized_name(repository_, recipe);
      if (is_regular_file(file))
        found.push_back({{repository_, "", std::string(recipe.name)}, file, "", {file}});
    }
    return found;
  }

  /// Empty unless the snapshot has a folder of a class that Trivet runs. Other programs' models share the
  /// cache.
  static std::vector<std::string> folder_files(const fs::path& snapshot,
                                               const std::vector<std::string>& paths) try {
    if (!has_safetensors(paths)) return {};
    read_hf_config(snapshot);
    std::vector<std::string> files = weight_files(snapshot, paths);
    files.emplace_back(kConfigFile);
    std::ranges::move(small_files(paths), std::back_inserter(files));
    return files;
  } catch (const Error&) {
    return {};
  }

  void name_quants() {
    std::vector<std::string> paths;
    for (const CachedModel& model : models_) paths.push_back(model.gguf);
    const std::vector<std::string> ggufs = hub::gguf_models(paths);
    for (CachedModel& model : models_) {
      if (!model.gguf.empty()) model.name.quant = hub::quant_name(model.gguf, ggufs);
    }
  }

  void add_unfinished() {
    std::error_code absent;
    for (const fs::directory_entry& blob : fs::directory_iterator(cache_.folder() / "blobs", absent)) {
      if (blob.path().extension() == ".incomplete") unfinished_.push_back(blob.path());
    }
    if (!unfinished_.empty())
      models_.push_back({.name = {repository_, "", std::string(kUnfinished)}, .files = unfinished_});
  }

  hub::Cache cache_;
  std::string repository_;
  std::vector<CachedModel> models_;
  std::vector<fs::path> unfinished_;
};

std::vector<std::string> match_repositories(const fs::path& root, const std::string& wanted) {
  std::vector<std::string> matches;
  for (const std::string& repository : hub::Cache::repositories(root)) {
    if (repository == wanted) return {repository};
    const std::string name = ascii_lower(repository);
    if (name == ascii_lower(wanted) || name.ends_with("/" + ascii_lower(wanted)))
      matches.push_back(repository);
  }
  return matches;
}

/// Those with exactly this QUANT, or else those that it may stand for.
std::vector<CachedModel> match_quant(std::vector<CachedModel> models, const std::string& quant) {
  std::vector<CachedModel> exact;
  std::ranges::copy_if(models, std::back_inserter(exact), [&](const CachedModel& model) {
    return ascii_lower(model.name.quant) == ascii_lower(quant);
  });
  if (!exact.empty()) return exact;
  std::erase_if(models, [&](const CachedModel& model) {
    return model.is_unfinished() || (!quant.empty() && hub::matching_models({model.gguf}, quant).empty());
  });
  return models;
}

}  // namespace

std::vector<CachedModel> cached_models(const fs::path& root, const std::string& repository) {
  return RepositoryScan(root, repository).of_all_revisions();
}

std::vector<CachedModel> match_cached_models(const fs::path& root, const hub::Request& wanted) {
  std::vector<CachedModel> matches;
  for (const std::string& repository : match_repositories(root, wanted.repository)) {
    RepositoryScan scan(root, repository);
    std::vector<CachedModel> models =
        wanted.revision.empty() ? scan.of_all_revisions() : scan.of_revision(wanted.revision);
    std::erase_if(models, [&](const CachedModel& model) { return model.name.revision != wanted.revision; });
    std::ranges::move(match_quant(std::move(models), wanted.quant), std::back_inserter(matches));
  }
  return matches;
}

std::vector<fs::path> stored_files(const std::vector<fs::path>& files) {
  std::set<fs::path> stored;
  for (const fs::path& file : files) {
    std::error_code vanished;
    if (fs::path target = canonical(file, vanished); !vanished) stored.insert(std::move(target));
  }
  return {stored.begin(), stored.end()};
}

}  // namespace trivet
