#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "files/model_file.h"
#include "models/loading/settings.h"

namespace trivet {

inline constexpr std::string_view kRopeBaseKey = "rope.freq_base";
/// The base in the layers with a sliding window, where it differs.
inline constexpr std::string_view kWindowRopeBaseKey = "rope.freq_base_swa";

/// The numbers of a rotary position embedding.
struct Rotation {
  std::vector<float> frequencies;  ///< one for each rotated pair
  float magnitude = 1;
  bool has_divisors = false;  ///< whether a tensor of the file has gone into the frequencies
};

/// Where YaRN's blend of slowed and unslowed pairs starts and ends. Older files lack the key for it, so each
/// architecture has a default.
enum class YarnRamp : uint8_t {
  Truncated,  ///< widened to whole pairs
  Exact,
};

/// Without scaling, whatever the file says of that.
Rotation read_plain_rotation(Settings& settings, int head_size, std::string_view base_key);

/// Applies linear or YaRN scaling as transformers does, and then divides by `divisors`, if there are any:
/// that tensor is how GGUF stores Llama 3's scaling.
Rotation read_rotation(Settings& settings, int head_size, int trained_context, const Tensor* divisors,
                       std::string_view base_key = kRopeBaseKey, YarnRamp ramp = YarnRamp::Truncated);

}  // namespace trivet
