// The models on this machine, by name: those in the Hugging Face cache, and those that Ollama holds.
// Each call reads the disk afresh, and any thread may make it. None reads weights or asks the network, except
// `pull_model`.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "hub/removal.h"

namespace trivet {

struct LocalModel {
  enum class Source : uint8_t { HuggingFace, Ollama };

  /// OWNER/NAME[@REVISION][:QUANT], or Ollama's own name, such as "qwen3:8b".
  std::string name;
  /// For `open_model`: a GGUF file, the first part of a split one, or a folder.
  std::filesystem::path path;
  uint64_t bytes = 0;
  std::chrono::system_clock::time_point modified;
  Source source = Source::HuggingFace;
  /// A SHA-256 in hexadecimal, which changes when the model does.
  std::string digest;
  /// What Ollama would add to the model and Trivet does not, for whoever loads it to log. Usually empty.
  std::string note;
};

/// A name stands for no local model, or for several. The message suggests what to write.
class UnknownModel : public Error {
 public:
  explicit UnknownModel(const std::string& message, bool is_ambiguous = false)
      : Error(message), is_ambiguous_(is_ambiguous) {}

  bool is_ambiguous() const { return is_ambiguous_; }

 private:
  bool is_ambiguous_;
};

struct Inventory {
  std::vector<LocalModel> models;
  /// What interrupted downloads have left, under names that `prepare_removal` takes. They have no paths.
  std::vector<LocalModel> unfinished;
  /// A line for each model or folder that is left out, with the reason.
  std::vector<std::string> omissions;
};

Inventory take_inventory();

/// The complete models, in the order of their names.
std::vector<LocalModel> local_models();

/// Takes a name of `local_models` in either letter case, or a shorter form that stands for one model: without
/// its OWNER/, its :QUANT or its :latest. "hf.co/" may come first. It never takes a name for a path. Throws
/// UnknownModel, or an Error for a model of Ollama's that Trivet would run wrongly.
LocalModel find_local_model(std::string_view name);

/// Brings the newest `[hf.co/]OWNER/NAME[@REVISION][:QUANT]` into the Hugging Face cache. `progress` may
/// throw to cancel; the exception passes through, and a later call resumes the download.
LocalModel pull_model(std::string_view name, const Progress& progress);

struct ModelRemoval {
  std::string name;
  hub::Removal files;
};

/// Deletes nothing yet. Throws for a model of Ollama's, and for a name that leaves a choice of quantizations.
ModelRemoval prepare_removal(std::string_view name);

}  // namespace trivet
