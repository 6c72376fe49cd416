#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hub/http.h"
#include "hub/settings.h"

namespace trivet::hub {

struct RemoteFile {
  /// Relative, and without "..".
  std::string path;
  uint64_t size = 0;
  /// In hexadecimal: SHA-256 for a large file, and Git's SHA-1 otherwise. Empty where the hub hides it.
  std::string hash;
};

/// One commit of a repository on the hub.
class Repository {
 public:
  /// Lists the files of `revision` or, if that is empty, of the branch "main".
  Repository(Settings settings, std::string name, const std::string& revision);

  const std::string& revision() const { return revision_; }
  const std::string& commit() const { return commit_; }
  std::vector<std::string> paths() const;
  /// Throws if the file is absent, or if it may not be downloaded.
  const RemoteFile& file(std::string_view path) const;

  void download(const RemoteFile& file, ByteRange range, const BodySink& sink) const;
  /// A range's bytes, and no more, whatever the server sends. They are not checked against the file's hash.
  std::string read(const RemoteFile& file, ByteRange range) const;

 private:
  struct Page;

  HttpResponse get(const std::string& route, std::optional<ByteRange> range, int timeout,
                   const BodySink& sink) const;
  Page get_page(const std::string& route) const;
  void list_files();
  [[noreturn]] void fail_gated() const;
  [[noreturn]] void fail_status(const HttpResponse& response, std::string_view route) const;

  Settings settings_;
  std::string name_;
  std::string revision_;
  std::string commit_;
  std::vector<RemoteFile> files_;
};

}  // namespace trivet::hub
