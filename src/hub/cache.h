#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "base/os/files.h"
#include "hub/repository.h"

namespace trivet::hub {

/// One repository's folder in the Hugging Face cache, laid out as huggingface_hub does it:
/// blobs/HASH holds the bytes, snapshots/COMMIT/PATH links to them, and refs/REVISION names a commit.
class Cache {
 public:
  Cache(const std::filesystem::path& root, std::string_view repository);

  /// The model repositories that have a folder in the cache at `root`.
  static std::vector<std::string> repositories(const std::filesystem::path& root);

  const std::filesystem::path& folder() const { return folder_; }
  /// The commit of each branch or tag that was downloaded, and of each commit that was asked for by name.
  std::map<std::string, std::string> refs() const;
  /// The cached snapshot of `revision`, if there is one. With no `revision`: that of refs/main first, then
  /// from newest to oldest those that no ref names, which are main's earlier commits.
  std::vector<std::filesystem::path> snapshots(std::string_view revision) const;
  std::filesystem::path snapshot(std::string_view commit) const { return folder_ / "snapshots" / commit; }
  /// Where files that Trivet makes from a snapshot are kept.
  std::filesystem::path derived_folder(const std::filesystem::path& snapshot) const {
    return folder_ / "trivet" / snapshot.filename();
  }

  /// Downloads the missing files into the snapshot of the repository's commit, in order. Throws before any
  /// download if the repository lacks one of them.
  void add(const Repository& repository, const std::vector<std::string>& paths,
           const Progress& progress) const;
  /// Records which commit the repository's revision stands for.
  void set_ref(const Repository& repository) const;

  /// Waits for other processes that work on the thing called `name`.
  FileLock lock(std::string_view name, const Progress& progress) const;

 private:
  void add_file(const Repository& repository, const RemoteFile& file, const Progress& progress) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

/// The relative paths of the files that a snapshot has.
std::vector<std::string> snapshot_paths(const std::filesystem::path& snapshot);

}  // namespace trivet::hub
