#include "hub/cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/fail.h"
#include "base/os/output_file.h"
#include "hub/download.h"

namespace trivet::hub {
namespace {

namespace fs = std::filesystem;

/// Smaller downloads are not logged.
constexpr uint64_t kNotableBytes = uint64_t{16} << 20;

std::string folder_name(std::string_view repository) {
  std::string name = "models--";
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

std::string Cache::main_commit() const {
  const fs::path ref = folder_ / "refs" / "main";
  return exists(ref) ? read_file(ref) : "";
}

std::set<std::string> Cache::named_commits() const {
  std::error_code absent;
  std::set<std::string> commits;
  for (const fs::directory_entry& ref : fs::recursive_directory_iterator(folder_ / "refs", absent)) {
    if (ref.is_regular_file()) commits.insert(read_file(ref.path()));
  }
  return commits;
}

std::vector<fs::path> Cache::snapshots() const {
  const std::string main = main_commit();
  std::set<std::string> of_other_branches = named_commits();
  of_other_branches.erase(main);
  std::error_code absent;
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_ / "snapshots", absent)) {
    if (entry.is_directory() && !of_other_branches.contains(entry.path().filename()))
      found.push_back(entry.path());
  }
  std::ranges::sort(found, std::greater(), [&](const fs::path& path) {
    return std::pair(path.filename() == main, last_write_time(path));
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

void Cache::set_main(std::string_view commit) const {
  if (main_commit() == commit) return;
  make_folder(folder_ / "refs");
  write_file(folder_ / "refs" / "main", commit);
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
