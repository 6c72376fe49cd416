#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "serving/catalogue.h"
#include "serving/library/towers.h"
#include "serving/served_model.h"

namespace trivet {

/// How a pool loads each of its models.
struct LoadSettings {
  Hardware hardware;
  ModelOptions model;
  TowerOptions tower;
  /// A stated context is cut to each model's trained length, and 0 means that length.
  EngineOptions engine;
  /// The defaults for a model's requests. The metadata outlives the result.
  std::function<ServingOptions(const Metadata&)> serving;
  /// These two may be empty.
  std::function<std::unique_ptr<Speculator>()> speculator;
  std::function<void(const LocalModel&, const Model&, const Engine&)> on_loaded;
};

/// One model of a pool, and all that it owns. It is opened first and loaded later, so that a damaged or
/// unsupported file is refused before any other model is unloaded for it.
class PooledModel {
 public:
  /// Reads no weights. The settings outlive it.
  PooledModel(LocalModel file, const LoadSettings& settings);
  PooledModel(const PooledModel&) = delete;
  PooledModel& operator=(const PooledModel&) = delete;

  /// How many of the loaded models, from the first, must be unloaded for it. See `engines_in_the_way`.
  size_t models_in_the_way(std::vector<Plan> loaded) const;
  /// The result lives as long as this object. It is null if the devices gave less memory than they reported,
  /// and `loaded` is not empty; the call may then be repeated with fewer models.
  ServedModel* load(std::vector<Plan> loaded, const Progress& progress);

 private:
  Hardware hardware_beside(std::vector<Plan> loaded) const;
  bool start_engine(const Hardware& hardware, const Progress& progress);

  LocalModel file_;
  const LoadSettings& settings_;
  Model model_;
  Tokenizer tokenizer_;
  ServingOptions serving_;
  EngineOptions options_;
  std::unique_ptr<Speculator> speculator_;
  std::optional<Engine> engine_;
  std::optional<Embedder> embedder_;
  std::optional<ServedModel> served_;
};

}  // namespace trivet
