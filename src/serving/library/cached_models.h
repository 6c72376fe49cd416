// The models in the Hugging Face cache, whichever program downloaded them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "hub/choice.h"

namespace trivet {

/// The QUANT under which the remains of a repository's interrupted downloads are listed and removed.
inline constexpr std::string_view kUnfinished = "unfinished";

struct CachedModel {
  hub::Request name;
  /// What to open. Empty for an unfinished download.
  std::filesystem::path path;
  /// A GGUF model's path in the repository.
  std::string gguf;
  /// All its files. Earlier commits of main that have the same bytes add their links.
  std::vector<std::filesystem::path> files;
  /// The mmproj files that no other model of their snapshot needs.
  std::vector<std::filesystem::path> last_used_files;

  bool is_unfinished() const { return path.empty(); }
};

/// Every revision's models. A folder counts only if Trivet can run its class.
std::vector<CachedModel> cached_models(const std::filesystem::path& root, const std::string& repository);

/// The models that `wanted` may stand for. Its repository need not have an owner, and its letter case counts
/// only where two repositories differ in nothing else.
std::vector<CachedModel> match_cached_models(const std::filesystem::path& root, const hub::Request& wanted);

/// `files` with their links resolved, in order and once each. Those that have vanished are left out.
std::vector<std::filesystem::path> stored_files(const std::vector<std::filesystem::path>& files);

}  // namespace trivet
