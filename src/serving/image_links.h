#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace trivet {

/// Where the server's owner lets requests take images from. By default, from nowhere.
struct ImageLinks {
  /// For file:// URLs, whose paths start there.
  std::filesystem::path folder;
  /// For http:// and https:// URLs.
  std::vector<std::string> hosts;

  /// The file that a link names. Throws unless it is allowed. No error tells what lies outside the folder.
  std::string fetch(const std::string& url) const;
};

}  // namespace trivet
