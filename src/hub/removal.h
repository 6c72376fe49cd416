#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "hub/cache.h"

namespace trivet::hub {

/// The deletion of some files of one repository from the cache, with the blobs that nothing else needs.
/// Constructing it deletes nothing. It deletes only inside the cache, wherever links lead.
class Removal {
 public:
  enum class Fate : uint8_t { Deleted, Shared, Outside };

  struct Item {
    std::filesystem::path file;
    /// What becomes of its bytes. The file's name goes in any case.
    Fate fate = Fate::Deleted;
    uint64_t bytes = 0;
  };

  /// `needed` are files outside the cache, such as Ollama's, that may be links into it. Throws if a link puts
  /// one of the folders of `files` outside the repository's.
  Removal(const std::filesystem::path& root, const std::string& repository,
          const std::vector<std::filesystem::path>& files, std::vector<std::filesystem::path> needed);

  /// One for each stored file: further links to the same bytes are not listed.
  const std::vector<Item>& items() const { return items_; }

  /// Waits for the processes that are downloading the same blobs. Leaves the repository's folder as
  /// huggingface_hub expects it, or deletes it if nothing is left.
  void run() const;

 private:
  bool is_inside(const std::filesystem::path& path) const;
  bool is_shared_blob(const std::filesystem::path& path) const;
  /// What the links that stay lead to.
  std::set<std::filesystem::path> find_needed() const;
  void remove_if_empty(const std::filesystem::path& folder) const;
  void tidy() const;

  std::filesystem::path root_;
  Cache cache_;
  std::vector<std::filesystem::path> needed_;
  std::set<std::filesystem::path> files_;
  /// What `files_` link to among the cache's blobs.
  std::set<std::filesystem::path> blobs_;
  std::vector<Item> items_;
};

}  // namespace trivet::hub
