#pragma once

#include <filesystem>
#include <string>

namespace trivet::hub {

/// What Hugging Face's own tools read from the environment.
struct Settings {
  /// Without a final slash.
  std::string endpoint;
  /// Empty if there is none.
  std::string token;
  std::filesystem::path cache;
  bool offline = false;
  /// A transfer that is silent for this long has failed.
  int timeout_seconds = 30;

  static Settings from_environment();
};

}  // namespace trivet::hub
