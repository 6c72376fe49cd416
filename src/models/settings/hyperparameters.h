#pragma once

#include <string_view>

#include "models/settings/settings.h"

namespace trivet {

inline constexpr std::string_view kEmbeddingTensor = "token_embd.weight";
inline constexpr std::string_view kRmsEpsilonKey = "attention.layer_norm_rms_epsilon";
inline constexpr std::string_view kLayerNormEpsilonKey = "attention.layer_norm_epsilon";

/// Far beyond any real matrix, and small enough that no size overflows.
inline constexpr int kMaxWidth = 1 << 20;

/// The sizes that every architecture has.
struct Hyperparameters {
  int layers = 0;
  int width = 0;  ///< of the hidden states
  int vocabulary = 0;
  int trained_context = 0;
  float norm_epsilon = 0;
};

/// Throws if a value is missing or out of range.
Hyperparameters read_hyperparameters(Settings& settings);

}  // namespace trivet
