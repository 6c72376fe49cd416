#include "hub/removal.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <utility>

#include "base/fail.h"

namespace trivet::hub {
namespace {

namespace fs = std::filesystem;

/// Resolves the links among a path's folders, but not the file itself.
fs::path real_place(const fs::path& path) {
  std::error_code unreachable;
  return weakly_canonical(path.parent_path(), unreachable) / path.filename();
}

/// Each place that a link leads through, the last being the file. Empty for a plain file.
std::vector<fs::path> link_targets(fs::path path) {
  constexpr size_t kMaxLinks = 40;
  std::vector<fs::path> targets;
  for (std::error_code unreachable; is_symlink(path, unreachable) && targets.size() < kMaxLinks;) {
    path = real_place(path.parent_path() / read_symlink(path));
    targets.push_back(path);
  }
  return targets;
}

void delete_file(const fs::path& path) {
  std::error_code error;
  if (remove(path, error); error) fail("cannot delete {}: {}", path.string(), error.message());
}

}  // namespace

Removal::Removal(const fs::path& root, const std::string& repository, const std::vector<fs::path>& files,
                 std::vector<fs::path> needed)
    : root_(canonical(root)), cache_(root_, repository), needed_(std::move(needed)) {
  for (const fs::path& file : files) {
    const fs::path place = real_place(file);
    if (!is_inside(place)) {
      fail("a link puts {} outside the cache, at {}; Trivet deletes nothing there, so remove it yourself",
           file.string(), place.string());
    }
    files_.insert(place);
    for (const fs::path& target : link_targets(place)) {
      if (target.parent_path() != cache_.folder() / "blobs" && !is_shared_blob(target)) break;
      blobs_.insert(target);
    }
  }
  const std::set<fs::path> still_needed = find_needed();
  std::set<fs::path> listed;
  for (const fs::path& file : files) {
    const std::vector<fs::path> targets = link_targets(real_place(file));
    const fs::path stored = targets.empty() ? real_place(file) : targets.back();
    if (targets.empty() && still_needed.contains(stored))
      fail("another model is a link to {}; remove that one first", file.string());
    if (!listed.insert(stored).second) continue;
    const bool is_ours = files_.contains(stored) || blobs_.contains(stored);
    const Fate fate = !is_ours ? Fate::Outside : still_needed.contains(stored) ? Fate::Shared : Fate::Deleted;
    items_.push_back({file, fate, exists(stored) ? file_size(stored) : 0});
  }
  std::erase_if(blobs_, [&](const fs::path& blob) { return still_needed.contains(blob); });
}

bool Removal::is_inside(const fs::path& path) const {
  return real_place(path).string().starts_with(cache_.folder().string() + "/");
}

/// huggingface_hub keeps files that several repositories may have in blobs/XX/HASH, beside their folders.
bool Removal::is_shared_blob(const fs::path& path) const {
  return path.parent_path().parent_path() == root_ / "blobs";
}

std::set<fs::path> Removal::find_needed() const {
  std::vector<fs::path> links = needed_;
  for (const fs::directory_entry& repository : fs::directory_iterator(root_)) {
    if (repository.path().filename().string().find("--") == std::string::npos || !repository.is_directory())
      continue;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(repository)) {
      if (entry.is_symlink() && !files_.contains(entry) && !blobs_.contains(entry)) links.push_back(entry);
    }
  }
  std::set<fs::path> targets;
  for (const fs::path& link : links) {
    for (fs::path& target : link_targets(link)) targets.insert(std::move(target));
  }
  return targets;
}

void Removal::run() const {
  // A blob and its unfinished downloads have names that start with the hash, under which they are locked.
  std::set<std::string> hashes;
  for (const std::set<fs::path>* paths : {&files_, &blobs_}) {
    for (const fs::path& path : *paths) {
      const std::string name = path.filename();
      if (path.parent_path() == cache_.folder() / "blobs") hashes.insert(name.substr(0, name.find('.')));
    }
  }
  std::vector<std::unique_ptr<FileLock>> locks;
  for (const std::string& hash : hashes) locks.emplace_back(new FileLock(cache_.lock(hash, {})));
  for (const fs::path& blob : blobs_) {
    if (is_shared_blob(blob)) locks.push_back(std::make_unique<FileLock>(blob.string() + ".lock", [] {}));
  }

  // A download may have linked to a blob since the items were listed.
  const std::set<fs::path> still_needed = find_needed();
  for (const fs::path& file : files_) delete_file(file);
  for (const fs::path& blob : blobs_) {
    if (still_needed.contains(blob)) continue;
    delete_file(blob);
    if (is_shared_blob(blob)) delete_file(blob.string() + ".refs");
  }
  tidy();
}

void Removal::remove_if_empty(const fs::path& folder) const {
  if (is_inside(folder) && is_directory(symlink_status(folder)) && fs::is_empty(folder)) delete_file(folder);
}

void Removal::tidy() const {
  const fs::path& folder = cache_.folder();
  // The files lie in snapshots/COMMIT, in trivet/COMMIT or in blobs.
  std::set<std::string> commits;
  for (const fs::path& file : files_) {
    fs::path parent = file.parent_path();
    if (parent == folder || parent.parent_path() == folder) continue;
    for (; parent.parent_path().parent_path() != folder; parent = parent.parent_path())
      remove_if_empty(parent);
    commits.insert(parent.filename());
  }
  for (const std::string& commit : commits) {
    const fs::path snapshot = cache_.snapshot(commit);
    remove_if_empty(cache_.derived_folder(snapshot));
    // An empty snapshot stays for as long as files that were quantized from it do.
    if (!exists(cache_.derived_folder(snapshot))) remove_if_empty(snapshot);
  }
  for (const auto& [revision, commit] : cache_.refs()) {
    const fs::path ref = folder / "refs" / revision;
    if (commits.contains(commit) && !exists(cache_.snapshot(commit)) && is_inside(ref)) delete_file(ref);
  }

  constexpr std::array<std::string_view, 3> kRecords{"refs", ".no_exist", "trees"};
  const auto holds_nothing = [&](const fs::path& path) {
    return std::ranges::count(kRecords, path.filename().string()) > 0 ||
           (is_directory(path) && fs::is_empty(path));
  };
  const fs::directory_iterator entries(folder);
  if (std::all_of(begin(entries), end(entries), holds_nothing)) remove_all(folder);
}

}  // namespace trivet::hub
