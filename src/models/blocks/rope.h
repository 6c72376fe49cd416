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

inline constexpr std::string_view kOriginalContextKey = "rope.scaling.original_context_length";
/// LongRoPE's divisors, for contexts up to the original one and for longer ones.
inline constexpr std::string_view kShortDivisors = "rope_factors_short.weight";
inline constexpr std::string_view kLongDivisors = "rope_factors_long.weight";
/// Among divisors, this stands for a pair that does not turn.
inline constexpr float kStillPairDivisor = 1e30F;

struct RopeTable {
  std::vector<float> frequencies;  ///< one for each rotated pair; none in a layer without RoPE
  float magnitude = 1;
  /// With M-RoPE, the axis of Pass::grid_positions with which each pair turns. Otherwise empty.
  std::vector<int32_t> axes;

  /// The table must last until the weights are loaded.
  Rope on_device(ModelMemory& memory, Rope::Pairing pairing) const {
    if (frequencies.empty()) return {};
    return {memory.constants(frequencies), 2 * static_cast<int>(frequencies.size()), pairing, magnitude};
  }
};

/// Where an architecture's RoPE differs from Llama's, or where the file is silent.
struct RopeDefaults {
  std::string_view base_key = "rope.freq_base";
  float base = 10000;
  /// Whether the file's linear or YaRN scaling applies.
  bool is_scaled = true;
  /// Whether the frequencies are divided by the tensor `divisors`, which is how GGUF stores Llama 3's
  /// scaling.
  bool takes_divisors = true;
  /// Whether YaRN's ramp between slowed and unslowed pairs is widened to whole pairs.
  bool truncates_yarn = true;
  std::string_view divisors = "rope_freqs.weight";
  std::string_view dimensions_key = "rope.dimension_count";
  /// If false, the model has no RoPE, whatever keys its converter has written for one.
  bool rotates = true;
};

/// Scales the frequencies as transformers does.
std::shared_ptr<const RopeTable> read_rope(const ModelSource& source, int head_size,
                                           const RopeDefaults& defaults = {});

}  // namespace trivet
