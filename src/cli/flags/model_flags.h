#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <optional>
#include <string>

#include "hub/choice.h"
#include "serving/catalogue.h"
#include "serving/fetch_model.h"

namespace trivet {

/// The file or folder `text`, or else that of the local model with this name.
std::filesystem::path locate_model(const std::string& text);

/// Which model a command works on: MODEL, -m or -hf.
class ModelFlags {
 public:
  struct Spelling {
    const char* path;
    const char* path_help;
    const char* repository;
    const char* repository_help;
  };

  /// `command` keeps references to this object.
  void add_to(CLI::App& command);
  /// For a second model.
  void add_to(CLI::App& command, const Spelling& flags);
  /// For `pull`.
  void add_for_download(CLI::App& command);

  bool is_given() const { return !model_.empty() || !path_.empty() || !repository_.empty(); }
  /// What to ask the hub for: the value of -hf, or a MODEL that has that form and is not on this machine.
  std::optional<hub::Request> hub_request() const;
  /// The model's file or folder. Downloads it first if need be.
  std::filesystem::path resolve(WithTower with_tower = WithTower::No) const;
  LocalModel pull() const;
  /// The name or the repository as it was given, or the last part of the path.
  std::string name() const;

 private:
  void add_hub_flags(CLI::App& command);
  const std::string& path_or_name() const { return model_.empty() ? path_ : model_; }

  std::string model_;
  std::string path_;
  std::string repository_;
  std::string file_;
};

}  // namespace trivet
