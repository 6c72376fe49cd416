#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/flags/engine_flags.h"
#include "engine/plan/draft_fit.h"
#include "generation/speculation/model_drafter.h"
#include "generation/speculation/speculator.h"

namespace trivet {

/// The flags of speculative decoding.
class DraftFlags {
 public:
  using Opener = std::function<ModelFile(const ModelFlags&)>;

  /// `command` keeps references to this object.
  void add_to(CLI::App& command);

  bool is_given() const { return looks_up_ || model_.is_given(); }
  bool has_model() const { return model_.is_given(); }
  int max_draft_tokens() const { return max_draft_tokens_; }
  /// Plans the main model for `devices`, and the draft model too if there is one. Loads nothing.
  PlansWithDraft plan(const Model& main, EngineFlags& flags, const std::vector<DeviceBudget>& devices,
                      const Opener& open_file) const;
  /// Null if speculative decoding is off. Call it before the main model loads: it loads the draft model if
  /// there is room, and records that in the main model's options and hardware.
  std::unique_ptr<Speculator> load(const Model& main, EngineFlags& flags, Hardware& hardware) const;

 private:
  Model open(const Model& main, const Opener& open_file) const;
  EngineOptions options_for(const Model& draft, const EngineOptions& main_options) const;
  PlansWithDraft plan_both(const Model& main, const Model& draft, EngineFlags& flags,
                           const std::vector<DeviceBudget>& devices) const;
  /// Null if the draft model does not fit beside the main one.
  std::unique_ptr<Engine> load_model(const Model& main, EngineFlags& flags, const Hardware& hardware) const;

  bool looks_up_ = false;
  ModelFlags model_;
  std::string device_;
  /// The options given for the draft model alone.
  EngineOptions own_;
  int max_draft_tokens_ = 16;
  float min_probability_ = ModelDrafter::kDefaultMinProbability;
};

}  // namespace trivet
