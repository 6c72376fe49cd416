// Rotary position embeddings (RoPE), and the ways to stretch them over longer contexts.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "models/settings/model_source.h"
#include "models/weights/model_memory.h"

namespace trivet {

/// The base in the layers with a sliding window, where it differs.
inline constexpr std::string_view kWindowRopeBaseKey = "rope.freq_base_swa";
/// In most architectures this only tells how the model was trained, and they ignore it. In some, such as
/// Granite, false turns RoPE off.
inline constexpr std::string_view kRopeFinetunedKey = "rope.scaling.finetuned";

struct RopeTable {
  std::vector<float> frequencies;  ///< one for each rotated pair
  float magnitude = 1;

  /// The table must last until the weights are loaded.
  Rope on_device(ModelMemory& memory, Rope::Pairing pairing) const {
    return {memory.constants(frequencies), 2 * static_cast<int>(frequencies.size()), pairing, magnitude};
  }
};

/// Where an architecture's RoPE differs from Llama's, or where the file is silent.
struct RopeDefaults {
  std::string_view base_key = "rope.freq_base";
  float base = 10000;
  /// Whether the file's linear or YaRN scaling applies.
  bool is_scaled = true;
  /// Whether the frequencies are divided by `rope_freqs.weight`, which is how GGUF stores Llama 3's scaling.
  bool takes_divisors = true;
  /// Whether YaRN's ramp between slowed and unslowed pairs is widened to whole pairs.
  bool truncates_yarn = true;
};

/// Scales the frequencies as transformers does.
std::shared_ptr<const RopeTable> read_rope(const ModelSource& source, int head_size,
                                           const RopeDefaults& defaults = {});

}  // namespace trivet
