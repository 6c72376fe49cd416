#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "base/os/files.h"
#include "hub/repository.h"

namespace trivet::hub {

/// One repository's folder in the Hugging Face cache, laid out as huggingface_hub does it:
/// blobs/HASH holds the bytes, snapshots/COMMIT/PATH links to them, and refs/main names a commit.
class Cache {
 public:
  Cache(const std::filesystem::path& root, std::string_view repository);

  /// The cached snapshots: that of refs/main first, then the rest from newest to oldest. Those of other
  /// branches are left out.
  std::vector<std::filesystem::path> snapshots() const;
  std::filesystem::path snapshot(std::string_view commit) const { return folder_ / "snapshots" / commit; }
  /// Where files that Trivet makes from a snapshot are kept.
  std::filesystem::path derived_folder(const std::filesystem::path& snapshot) const {
    return folder_ / "trivet" / snapshot.filename();
  }

  /// Downloads the missing files into the snapshot of the repository's commit, in order. Throws before any
  /// download if the repository lacks one of them.
  void add(const Repository& repository, const std::vector<std::string>& paths,
           const Progress& progress) const;
  void set_main(std::string_view commit) const;

  /// Waits for other processes that work on the thing called `name`.
  FileLock lock(std::string_view name, const Progress& progress) const;

 private:
  std::string main_commit() const;
  std::set<std::string> named_commits() const;
  void add_file(const Repository& repository, const RemoteFile& file, const Progress& progress) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

/// The relative paths of the files that a snapshot has.
std::vector<std::string> snapshot_paths(const std::filesystem::path& snapshot);

}  // namespace trivet::hub
