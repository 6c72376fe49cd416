// Which of a repository's files a request stands for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trivet::hub {

inline constexpr std::string_view kDefaultQuant = "Q4_K_M";

struct Request {
  std::string repository;
  /// A branch, a tag or a commit. Empty for the branch "main".
  std::string revision;
  /// A quantization's name or a GGUF file's. May be empty.
  std::string quant;

  /// From [hf.co/]OWNER/NAME[@REVISION][:QUANT]. Throws unless `is_valid`.
  static Request parse(std::string_view text);
  /// As `parse`, but checks nothing.
  static Request split(std::string_view text);

  /// Whether it can be asked of the hub, and its parts can be names in the cache.
  bool is_valid() const;
  std::string text() const;
};

/// The GGUF models among `paths`, shortest name first. A split one is listed by its first part.
std::vector<std::string> gguf_models(const std::vector<std::string>& paths);

/// The GGUF files among `paths` that hold a vision tower.
std::vector<std::string> mmproj_files(const std::vector<std::string>& paths);

/// The models that `quant` names. With no `quant`, the Q4_K_M ones, or the only one.
std::vector<std::string> matching_models(const std::vector<std::string>& models, std::string_view quant);

/// The files that make up one of `gguf_models`.
std::vector<std::string> model_parts(const std::string& model);

/// The QUANT that asks for `model` among `models`: the last word of its name, or else its path.
std::string quant_name(const std::string& model, const std::vector<std::string>& models);

/// For a message: the QUANT that asks for each model.
std::string list_choices(const std::vector<std::string>& models);

}  // namespace trivet::hub
