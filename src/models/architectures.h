// An architecture is a function that builds one layer. Each has its own file.
#pragma once

#include <array>
#include <string_view>

#include "models/layer.h"
#include "models/weight_reader.h"

namespace trivet {

Layer llama_layer(const WeightReader& weights);
Layer qwen2_layer(const WeightReader& weights);
Layer qwen3_layer(const WeightReader& weights);

struct Architecture {
  std::string_view name;  ///< as in `general.architecture`
  Layer (*layer)(const WeightReader& weights);
};

inline constexpr std::array kArchitectures{
    Architecture{"llama", llama_layer},
    Architecture{"qwen2", qwen2_layer},
    Architecture{"qwen3", qwen3_layer},
};

}  // namespace trivet
