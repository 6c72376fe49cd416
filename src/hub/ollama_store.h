// Ollama's store, which Trivet only reads: manifests/HOST/OWNER/NAME/TAG lists a model's layers, and
// blobs/sha256-HASH holds each.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace trivet::hub {

struct OllamaModel {
  /// As `ollama list` shows it.
  std::string name;
  std::filesystem::path manifest;
  /// The manifest's SHA-256, which is Ollama's ID.
  std::string digest;
  /// The GGUF file.
  std::filesystem::path weights;
  /// Its mmproj file, or empty.
  std::filesystem::path projector;
  /// Why Trivet cannot run it, or empty.
  std::string obstacle;
  /// What Ollama adds to the GGUF file and Trivet does not, such as "system message". May be empty.
  std::string unused;
};

/// OLLAMA_MODELS if that is set, and else the user's folder and those of Ollama's system service.
std::vector<std::filesystem::path> ollama_stores();

/// Of two with the same name, that of the earlier store.
std::vector<OllamaModel> ollama_models();

}  // namespace trivet::hub
