#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "format/hf_architectures.h"
#include "format/metadata.h"

namespace trivet {

/// A Hugging Face folder's config.json and generation_config.json, in GGUF's terms.
struct HfConfig {
  const HfArchitecture* architecture = nullptr;
  Metadata metadata;
  int64_t layers = 0;
  int64_t head_size = 0;
  int64_t vocabulary_size = 0;
  bool ties_embeddings = false;
  /// The content of `rope_freqs.weight`, for models that have it.
  std::vector<float> rope_divisors;

  /// Sets "ARCHITECTURE.`key`" in the metadata.
  void set(std::string_view key, Metadata::Value value);
};

/// Throws for any setting that Trivet would not honour.
HfConfig read_hf_config(const std::filesystem::path& folder);

}  // namespace trivet
