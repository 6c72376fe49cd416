#include "hub/download.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/fail.h"
#include "base/os/files.h"
#include "hub/hash.h"

namespace trivet::hub {
namespace {

/// The limit on consecutive attempts that make no progress.
constexpr int kMaxFruitlessAttempts = 3;
constexpr std::chrono::milliseconds kPause(500);
/// The hub's storage refuses a request for the whole of a very large file, but serves its parts.
constexpr uint64_t kMaxRequestBytes = uint64_t{1} << 30;

class Download {
 public:
  Download(const Repository& repository, const RemoteFile& file, const std::filesystem::path& partial,
           const Progress& progress)
      : repository_(repository), file_(file), progress_(progress), partial_(open_to_append(partial)) {
    if (partial_.size() > file.size) start_over();
  }

  /// False if the bytes are wrong.
  bool run() {
    const bool resumes = partial_.size() > 0;
    if (complete_and_check()) return true;
    if (!resumes) return false;
    // The fault may lie in what an earlier run left.
    start_over();
    return complete_and_check();
  }

 private:
  void start_over() const { resize_file(partial_.path(), 0); }

  bool complete_and_check() {
    require_space();
    uint64_t farthest = partial_.size();
    for (int fruitless = 0; partial_.size() < file_.size;) {
      try {
        request_more();
      } catch (const NetworkError&) {
        fruitless = partial_.size() > farthest ? 0 : fruitless + 1;
        farthest = std::max(farthest, partial_.size());
        if (fruitless == kMaxFruitlessAttempts) throw;
        std::this_thread::sleep_for(fruitless * kPause);
      }
    }
    partial_.sync();
    return has_hash(partial_.path(), file_.hash, progress_);
  }

  void require_space() const {
    std::error_code unknown;
    const std::filesystem::space_info disk = space(partial_.path(), unknown);
    // Some network file systems answer with zeros.
    if (unknown || disk.capacity == 0 || disk.available >= file_.size - partial_.size()) return;
    fail("{} needs {}, but {} has only {} free; free some space, or set HF_HOME to another disk", file_.path,
         format_bytes(file_.size - partial_.size()), partial_.path().parent_path().string(),
         format_bytes(disk.available));
  }

  void request_more() {
    const ByteRange range{partial_.size(), std::min(file_.size, partial_.size() + kMaxRequestBytes)};
    repository_.download(file_, range, [&](uint64_t offset, std::string_view piece) {
      if (offset == 0) start_over();
      if (offset + piece.size() > file_.size) {
        start_over();
        fail("the server sends more of {} than the {} bytes that it listed; check HF_ENDPOINT", file_.path,
             file_.size);
      }
      partial_.write(std::as_bytes(std::span(piece)));
      if (progress_) progress_(file_.path, offset + piece.size(), file_.size);
    });
    if (partial_.size() < range.end) {
      throw NetworkError(fmt::format("{} ends after {} of {} bytes; try again to get the rest", file_.path,
                                     partial_.size(), file_.size));
    }
  }

  const Repository& repository_;
  const RemoteFile& file_;
  const Progress& progress_;
  Descriptor partial_;
};

}  // namespace

void download_blob(const Repository& repository, const RemoteFile& file, const std::filesystem::path& blob,
                   const Progress& progress) {
  const std::filesystem::path partial = blob.string() + ".incomplete";
  if (!Download(repository, file, partial, progress).run()) {
    remove(partial);
    fail("{} arrived damaged: its hash is not {}; try again, and check any proxy or HF_ENDPOINT", file.path,
         file.hash);
  }
  rename(partial, blob);
}

}  // namespace trivet::hub
