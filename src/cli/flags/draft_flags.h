#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <memory>
#include <optional>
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

  bool has_model() const { return model_.is_given(); }
  /// Makes room for drafts in a main model's options.
  void apply_to(EngineOptions& options) const;
  /// With the drafters that need no model of their own.
  std::unique_ptr<Speculator> speculator() const;
  /// Plans the main model for `devices`, and the draft model too if there is one. Loads nothing.
  PlansWithDraft plan(Model& main, EngineFlags& flags, const std::vector<DeviceBudget>& devices,
                      const Opener& open_file) const;
  /// Call it before the main model loads: it loads the draft model if
  /// there is room, and records that in the main model's options and hardware.
  std::unique_ptr<Speculator> load(Model& main, EngineFlags& flags, Hardware& hardware) const;

 private:
  /// Whether the flags leave the choice of drafters to us.
  bool is_default() const { return !names_types_ && !model_.is_given(); }
  int max_draft_tokens() const;
  /// Gives the main model its draft head, or else returns the draft model if there is one.
  std::optional<Model> open(Model& main, EngineOptions& options, const Opener& open_file) const;
  EngineOptions options_for(const Model& draft, const EngineOptions& main_options) const;
  PlansWithDraft plan_both(const Model& main, const Model& draft, EngineFlags& flags,
                           const std::vector<DeviceBudget>& devices) const;
  /// Null if the draft model does not fit beside the main one.
  std::unique_ptr<Engine> load_model(const Model& main, const Model& draft, EngineFlags& flags,
                                     const Hardware& hardware) const;

  bool names_types_ = false;
  bool looks_up_ = false;
  bool uses_head_ = false;
  ModelFlags model_;
  std::string device_;
  /// The options given for the draft model alone.
  EngineOptions own_;
  std::optional<int> max_draft_tokens_;
  std::optional<float> min_probability_;
};

}  // namespace trivet
