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
  /// The variable that forbids the network, if one does.
  std::string offline_by;
  /// A transfer that is silent for this many seconds has failed.
  int listing_timeout = 0;
  int download_timeout = 0;

  static Settings from_environment();
};

/// The cache's folder, which need not exist.
std::filesystem::path find_cache();

/// Whether a variable has one of the values that those tools take for true.
bool is_switched_on(const char* variable);

}  // namespace trivet::hub
