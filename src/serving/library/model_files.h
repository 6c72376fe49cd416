// Which files of a repository, or of its snapshot in the cache, make up a model. `paths` lists them all.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "hub/choice.h"
#include "tools/quantize/recipe.h"

namespace trivet {

inline constexpr std::string_view kConfigFile = "config.json";

bool has_all(const std::vector<std::string>& paths, const std::vector<std::string>& wanted);

/// The one of `models` that the request asks for. Throws, with the choices, if there is none.
std::string choose_gguf(const hub::Request& request, const std::vector<std::string>& models);

bool has_safetensors(const std::vector<std::string>& paths);
/// For a repository without GGUF files: throws unless it has a folder from which the request can be made.
void require_folder_model(const hub::Request& request, const std::vector<std::string>& paths);
/// What a folder needs besides its config and its weights, such as the tokenizer and the index of the shards.
std::vector<std::string> small_files(const std::vector<std::string>& paths);
/// Reads the index of the shards, if there is one, from `folder`.
std::vector<std::string> weight_files(const std::filesystem::path& folder,
                                      const std::vector<std::string>& paths);
/// The name of the file that Trivet quantizes from a repository's folder.
std::string quantized_name(std::string_view repository, const Recipe& recipe);

}  // namespace trivet
