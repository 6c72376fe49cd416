#include "serving/library/towers.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "base/ascii.h"
#include "base/log.h"
#include "hub/cache.h"
#include "hub/choice.h"
#include "hub/ollama_store.h"
#include "models/import/huggingface/tower.h"
#include "models/import/open_tower.h"
#include "models/vision/tower.h"
#include "serving/library/model_files.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

/// How much of its start an mmproj file's path shares with the model's, up to the end of a word.
ptrdiff_t shared_words(const std::string& mmproj, const std::string& model) {
  constexpr std::string_view kWord = "mmproj-";
  std::string path = ascii_lower(mmproj);
  if (const size_t at = path.find(kWord); at != std::string::npos) path.erase(at, kWord.size());
  const std::string wanted = ascii_lower(model);
  // The last word is the quantization.
  const std::string_view stem = std::string_view{wanted}.substr(0, wanted.find_last_of('-') + 1);
  return std::count_if(stem.begin(), std::ranges::mismatch(stem, path).in1,
                       [](char c) { return c == '-' || c == '/'; });
}

std::optional<fs::path> find_in_snapshot(const fs::path& model) {
  // A model lies in REPOSITORY/snapshots/COMMIT, or in REPOSITORY/trivet/COMMIT if it was quantized here.
  for (fs::path folder = model.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path repository = folder.parent_path().parent_path();
    if (!repository.filename().string().starts_with("models--")) continue;
    const fs::path snapshot = repository / "snapshots" / folder.filename();
    if (!exists(snapshot)) return std::nullopt;
    const std::vector<std::string> paths = hub::snapshot_paths(snapshot);
    if (folder != snapshot) return has_safetensors(paths) ? find_tower(snapshot) : std::nullopt;
    const std::optional<std::string> mmproj = choose_mmproj(paths, model.lexically_relative(snapshot));
    return mmproj ? std::optional(snapshot / *mmproj) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> choose_mmproj(const std::vector<std::string>& paths, const std::string& model) {
  const std::vector<std::string> files = hub::mmproj_files(paths);
  if (files.empty()) return std::nullopt;
  return std::ranges::max(files, {}, [&](const std::string& file) {
    const auto is_in = [&](std::string_view type) { return !hub::matching_models({file}, type).empty(); };
    return std::tuple(shared_words(file, model), is_in("F16"), is_in("BF16"), is_in("Q8_0"));
  });
}

std::optional<fs::path> find_tower(const fs::path& model) {
  std::error_code unreachable;
  if (is_directory(model, unreachable)) return has_hf_tower(model) ? std::optional(model) : std::nullopt;
  if (!model.filename().string().starts_with("sha256-"))
    return find_in_snapshot(fs::absolute(model).lexically_normal());
  for (const hub::OllamaModel& known : hub::ollama_models()) {
    if (known.weights == model && !known.projector.empty()) return known.projector;
  }
  return std::nullopt;
}

void attach_tower(Model& model, const TowerOptions& options,
                  const std::function<std::optional<ModelFile>()>& open_own) {
  const auto attach = [&](ModelFile file) {
    model.set_tower(std::make_shared<const VisionTower>(std::move(file), model, options.limits),
                    /*is_optional=*/options.path.empty());
  };
  if (!options.is_wanted) return;
  if (!options.path.empty()) return attach(open_tower_file(options.path));
  try {
    if (std::optional<ModelFile> own = open_own()) attach(*std::move(own));
  } catch (const Error& error) {
    log_info(fmt::format("note: the model reads only text, since {}", error.what()));
  }
}

void attach_tower(Model& model, const TowerOptions& options) {
  attach_tower(model, options, [&] {
    const std::optional<fs::path> path = find_tower(model.file().path);
    return path ? std::optional(open_tower_file(*path)) : std::nullopt;
  });
}

}  // namespace trivet
