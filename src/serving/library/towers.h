// Finds the vision tower that goes with a model.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/model.h"

namespace trivet {

struct TowerOptions {
  /// An mmproj file or a model's folder. If empty, the model's own tower is looked for.
  std::filesystem::path path;
  /// False leaves the model's own tower out.
  bool is_wanted = true;
  ImageTokenLimits limits;
};

/// The mmproj file for a GGUF model among a repository's files, if it has one: the nearest by name, and of
/// those the one in F16.
std::optional<std::string> choose_mmproj(const std::vector<std::string>& paths, const std::string& model);

/// The folder itself if it has a tower. For a file, what the same repository has in Hugging Face's cache, or
/// the same model in Ollama's store. Elsewhere, nothing says that a file beside the model belongs to it.
std::optional<std::filesystem::path> find_tower(const std::filesystem::path& model);

/// Gives the model the tower that `options` name, or else the one that `open_own` finds. If that one cannot
/// be used, the model reads only text, and a note says why.
void attach_tower(Model& model, const TowerOptions& options,
                  const std::function<std::optional<ModelFile>()>& open_own);
/// With `find_tower`.
void attach_tower(Model& model, const TowerOptions& options);

}  // namespace trivet
