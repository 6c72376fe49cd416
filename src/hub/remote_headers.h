#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "hub/remote_cursor.h"
#include "hub/repository.h"

namespace trivet::hub {

/// Reads the headers of a repository's model files by range requests. Any thread may call it.
///
/// Most of a GGUF header is the vocabulary, and the list of tensors comes after it. So each long list of the
/// tokenizer is downloaded once. Where another file has the same key, count and first bytes, and the same
/// last bytes at the same distance, the part between is taken from the first.
class RemoteHeaders {
 public:
  /// `repository` must outlive this object.
  explicit RemoteHeaders(const Repository& repository) : repository_(repository) {}

  FileStart gguf(const RemoteFile& file);
  FileStart safetensors(const RemoteFile& file) const;

 private:
  class GgufWalk;

  struct KnownList {
    std::string key;
    uint64_t count = 0;
    std::shared_ptr<const std::string> items;
  };

  const Repository& repository_;
  /// Held for a list's whole download, so that other threads wait for it rather than repeat it.
  std::mutex lists_mutex_;
  std::vector<KnownList> lists_;
};

}  // namespace trivet::hub
