// Which of a repository's files a request stands for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trivet::hub {

inline constexpr std::string_view kDefaultQuant = "Q4_K_M";

struct Request {
  std::string repository;
  /// A quantization's name or a GGUF file's. May be empty.
  std::string quant;

  /// From OWNER/NAME[:QUANT].
  static Request parse(std::string_view text);
};

/// The GGUF models among `paths`, shortest name first. A split one is listed by its first part.
std::vector<std::string> gguf_models(const std::vector<std::string>& paths);

/// The models that `quant` names. With no `quant`, the Q4_K_M ones, or the only one.
std::vector<std::string> matching_models(const std::vector<std::string>& models, std::string_view quant);

/// The files that make up one of `gguf_models`.
std::vector<std::string> model_parts(const std::string& model);

/// For a message: the QUANT that asks for each model.
std::string list_choices(const std::vector<std::string>& models);

}  // namespace trivet::hub
