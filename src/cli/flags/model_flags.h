#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <string>

namespace trivet {

/// Which model a command works on: -m or -hf.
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

  bool is_given() const { return !path_.empty() || !repository_.empty(); }
  /// The model's file or folder. With -hf, downloads it first if need be.
  std::filesystem::path resolve() const;
  /// The repository, or the last part of the path.
  std::string name() const;

 private:
  std::string path_;
  std::string repository_;
  std::string file_;
};

}  // namespace trivet
