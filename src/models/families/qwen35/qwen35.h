// What Qwen3.5 with experts shares with the dense models.
#pragma once

#include <functional>
#include <memory>

#include "models/layer.h"
#include "models/loading/settings.h"
#include "models/loading/weight_reader.h"

namespace trivet {

using MixerBuilder = std::function<std::unique_ptr<const Mixer>(const WeightReader& weights)>;

MixerBuilder qwen35_mixers(Settings& settings, const ModelFile& file, Hyperparameters& model);

}  // namespace trivet
