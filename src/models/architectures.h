// An architecture is a function that reads its settings, and says how to build a layer. Each has its own
// file.
#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "models/layer.h"
#include "models/loading/settings.h"
#include "models/loading/weight_reader.h"

namespace trivet {

using LayerBuilder = std::function<Layer(const WeightReader& weights)>;

// `model` comes with what every architecture has, and each fills in the rest.
LayerBuilder deepseek4(Settings& settings, const ModelFile& file, Hyperparameters& model);
LayerBuilder llama(Settings& settings, const ModelFile& file, Hyperparameters& model);
LayerBuilder qwen2(Settings& settings, const ModelFile& file, Hyperparameters& model);
LayerBuilder qwen3(Settings& settings, const ModelFile& file, Hyperparameters& model);
LayerBuilder qwen3moe(Settings& settings, const ModelFile& file, Hyperparameters& model);
LayerBuilder qwen35(Settings& settings, const ModelFile& file, Hyperparameters& model);
LayerBuilder qwen35moe(Settings& settings, const ModelFile& file, Hyperparameters& model);
LayerBuilder gpt_oss(Settings& settings, const ModelFile& file, Hyperparameters& model);

struct Architecture {
  std::string_view name;  ///< as in `general.architecture`
  LayerBuilder (*read)(Settings& settings, const ModelFile& file, Hyperparameters& model);
};

inline constexpr std::array kArchitectures{
    Architecture{"llama", llama},     Architecture{"qwen2", qwen2},
    Architecture{"qwen3", qwen3},     Architecture{"qwen3moe", qwen3moe},
    Architecture{"qwen35", qwen35},   Architecture{"qwen35moe", qwen35moe},
    Architecture{"gpt-oss", gpt_oss}, Architecture{"deepseek4", deepseek4},
};

}  // namespace trivet
