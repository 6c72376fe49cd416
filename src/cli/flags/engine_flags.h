#pragma once

#include <CLI/CLI.hpp>
#include <climits>
#include <memory>
#include <optional>

#include "cli/flags/device_flags.h"
#include "cli/flags/model_flags.h"
#include "engine/engine.h"
#include "engine/option_limits.h"
#include "engine/ranks/leader.h"
#include "serving/library/towers.h"

namespace trivet {

inline constexpr int kMaxSequences = 1024;

/// Declares a flag such as -ctk. `command` keeps a reference to `type`.
CLI::Option* add_cache_type(CLI::App& command, const std::string& names, TensorType& type,
                            const std::string& help);
/// The value of a `flag` such as -ngl: nothing for "auto", and INT_MAX for "all".
std::optional<int> parse_gpu_layers(const char* flag, const std::string& text);

/// Whether -v was given.
bool is_verbose();

/// Logs where the model is, with `role` as a prefix, and the plan's notes.
void log_placement(const Model& model, const Engine& engine, std::string_view role);
/// Loads with a progress bar, and logs the placement.
std::unique_ptr<Engine> load_with_progress(const Model& model, const Hardware& hardware,
                                           const EngineOptions& options, std::string_view role = {});

/// The flags of every command that loads a model: which one, on which devices, and in how much memory.
/// Under mpirun, only rank 0 goes on to the command itself. The others serve it, and then end with success.
class EngineFlags {
 public:
  /// `command` keeps references to this object.
  void add_to(CLI::App& command);
  /// For a command whose model may take images.
  void add_tower_flags_to(CLI::App& command);

  /// The options that the flags set. A command may fill in more before it loads.
  EngineOptions& options() { return options_; }
  const ModelOptions& model_options() const { return model_options_; }

  /// It is not wanted unless a command says so.
  TowerOptions& tower() { return tower_; }

  /// Downloads the model if need be, and checks it. Reads no weights. A `chat_template` replaces its own.
  Model open_model(const std::optional<std::string>& chat_template = {});
  /// The same for a file that the caller has opened, without a vision tower.
  Model open_model(ModelFile file);
  const ModelFlags& model() const { return model_; }
  std::string model_name() const { return model_.name(); }
  bool names_model() const { return model_.is_given(); }
  /// -b, which caps the micro-batch.
  int batch_size() const { return batch_; }
  bool has_ranks() const { return leader_.has_value(); }
  Device& cpu() { return devices_.cpu(); }
  Device& device(std::string_view name) { return devices_.registry().find(name); }
  /// Call it once: it settles the options for a split.
  Hardware hardware();

  /// The engine does not outlive this object.
  std::unique_ptr<Engine> load(const Model& model) { return load(model, hardware()); }
  std::unique_ptr<Engine> load(const Model& model, const Hardware& hardware) const;
  /// For --mlock, after a load that did not go through `load`.
  void lock_memory_if_asked() const;

 private:
  void add_rare_flags(CLI::App& command);
  void settle_batch_flags();
  void join_ranks();

  ModelFlags model_;
  ModelOptions model_options_;
  EngineOptions options_;
  TowerOptions tower_{.is_wanted = false};
  int batch_ = INT_MAX;
  int prompt_threads_ = 0;
  bool locks_memory_ = false;
  DeviceFlags devices_;
  std::unique_ptr<Communicator> communicator_;
  std::optional<Leader> leader_;
};

}  // namespace trivet
