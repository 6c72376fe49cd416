#include "hub/cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/os/output_file.h"
#include "hub/choice.h"
#include "hub/download.h"
#include "hub/hash.h"

namespace trivet::hub {
namespace {

namespace fs = std::filesystem;

/// Smaller downloads are not logged.
constexpr uint64_t kNotableBytes = uint64_t{16} << 20;

constexpr std::string_view kFolderPrefix = "models--";
/// As in Git, this many digits may stand for a commit.
constexpr size_t kShortestCommit = 7;

std::string folder_name(std::string_view repository) {
  std::string name(kFolderPrefix);
  for (const char c : repository) name += c == '/' ? "--" : std::string(1, c);
  return name;
}

bool has_size(const fs::path& path, uint64_t size) {
  std::error_code absent;
  return file_size(path, absent) == size;
}

void link_to_blob(const fs::path& link, const fs::path& blob) {
  make_folder(link.parent_path());
  remove(link);
  std::error_code error;
  create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  // After any other failure, such as a full disk, an earlier snapshot may link to the blob and need it.
  const bool has_no_links = error == std::errc::operation_not_permitted ||
                            error == std::errc::operation_not_supported ||
                            error == std::errc::function_not_supported;
  if (has_no_links) return rename(blob, link);
  if (error) fail("cannot create {}: {}", link.string(), error.message());
}

}  // namespace

Cache::Cache(const fs::path& root, std::string_view repository)
    : folder_(root / folder_name(repository)), locks_(root / ".locks" / folder_name(repository)) {}

std::vector<std::string> Cache::repositories(const fs::path& root) {
  std::error_code absent;
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(root, absent)) {
    std::string name = entry.path().filename();
    const size_t dashes = name.find("--", kFolderPrefix.size());
    if (!name.starts_with(kFolderPrefix) || dashes == std::string::npos) continue;
    name.replace(dashes, 2, "/").erase(0, kFolderPrefix.size());
    if (Request{.repository = name}.is_valid()) names.push_back(name);
  }
  return names;
}

std::map<std::string, std::string> Cache::refs() const {
  std::error_code absent;
  std::map<std::string, std::string> commits;
  for (const fs::directory_entry& ref : fs::recursive_directory_iterator(folder_ / "refs", absent)) {
    if (ref.is_regular_file())
      commits[ref.path().lexically_relative(folder_ / "refs")] = read_file(ref.path());
  }
  return commits;
}

std::vector<fs::path> Cache::snapshots(std::string_view revision) const {
  const std::map<std::string, std::string> commits = refs();
  const auto ref = commits.find(revision.empty() ? "main" : std::string(revision));
  const std::string wanted = ref != commits.end() ? ref->second : "";
  std::set<std::string> named;
  for (const auto& [name, commit] : commits) named.insert(commit);
  const auto stands_in = [&](const std::string& commit) {
    if (revision.empty()) return !named.contains(commit);
    return wanted.empty() && revision.size() >= kShortestCommit && commit.starts_with(revision);
  };
  std::error_code absent;
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_ / "snapshots", absent)) {
    const std::string commit = entry.path().filename();
    if (entry.is_directory() && (commit == wanted || stands_in(commit))) found.push_back(entry.path());
  }
  std::ranges::sort(found, std::greater(), [&](const fs::path& path) {
    return std::pair(path.filename() == wanted, last_write_time(path));
  });
  return found;
}

void Cache::add(const Repository& repository, const std::vector<std::string>& paths,
                const Progress& progress) const {
  std::vector<RemoteFile> files;
  for (const std::string& path : paths) files.push_back(repository.file(path));
  for (const RemoteFile& file : files) add_file(repository, file, progress);
}

void Cache::add_file(const Repository& repository, const RemoteFile& file, const Progress& progress) const {
  const fs::path link = snapshot(repository.commit()) / file.path;
  if (has_size(link, file.size)) return;
  const FileLock held = lock(file.hash, progress);
  if (has_size(link, file.size)) return;

  const fs::path blob = folder_ / "blobs" / file.hash;
  if (!has_size(blob, file.size)) {
    if (file.size >= kNotableBytes)
      log_info(fmt::format("downloading {} ({})", file.path, format_bytes(file.size)));
    make_folder(blob.parent_path());
    // huggingface_hub takes a repository without this folder for a damaged one.
    make_folder(folder_ / "snapshots");
    download_blob(repository, file, blob, progress);
  }
  link_to_blob(link, blob);
}

void Cache::set_ref(const Repository& repository) const {
  const fs::path ref = folder_ / "refs" / repository.revision();
  const std::string earlier = is_regular_file(ref) ? read_file(ref) : "";
  if (earlier == repository.commit()) return;
  // A snapshot that no ref names counts as main's, so another revision's earlier commit gets a ref of its
  // own.
  if (repository.revision() != "main" && is_hash(earlier, kSha1Digits) && exists(snapshot(earlier)))
    write_file(folder_ / "refs" / earlier, earlier);
  make_folder(ref.parent_path());
  write_file(ref, repository.commit());
}

FileLock Cache::lock(std::string_view name, const Progress& progress) const {
  make_folder(locks_);
  bool has_told = false;
  return {locks_ / fmt::format("{}.lock", name), [&] {
            if (!std::exchange(has_told, true))
              log_info("waiting for another process that is fetching this model");
            // The caller may want to cancel.
            if (progress) progress("waiting", 0, 0);
          }};
}

std::vector<std::string> snapshot_paths(const fs::path& snapshot) {
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(snapshot)) {
    if (entry.is_regular_file()) paths.push_back(entry.path().lexically_relative(snapshot));
  }
  return paths;
}

}  // namespace trivet::hub
