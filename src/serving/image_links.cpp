#include "serving/image_links.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/os/files.h"
#include "hub/http.h"

namespace trivet {
namespace {

constexpr std::string_view kFileScheme = "file://";
constexpr size_t kMaxLinkedBytes = size_t{32} << 20;
constexpr int kLinkSeconds = 10;

void check_linked_size(size_t bytes) {
  if (bytes > kMaxLinkedBytes) fail("it is larger than the limit of {}", format_bytes(kMaxLinkedBytes));
}

std::string read_within(const std::filesystem::path& folder, std::string_view name) {
  std::error_code missing;
  const std::filesystem::path root = canonical(folder, missing);
  // With its links resolved, the path must still be in the folder.
  const std::filesystem::path path = canonical(root / name, missing);
  if (root.empty() || std::ranges::mismatch(root, path).in1 != root.end() || !is_regular_file(path, missing))
    fail("it names no file within the server's --media-path");
  check_linked_size(file_size(path));
  return read_file(path);
}

std::string download_image(const std::string& url) {
  std::string file;
  const hub::HttpResponse response =
      hub::http_get({.url = url, .timeout_seconds = kLinkSeconds, .is_confined = true},
                    [&](uint64_t /*offset*/, std::string_view piece) {
                      check_linked_size(file.size() + piece.size());
                      file += piece;
                    });
  if (!response.succeeded())
    fail("its host answered with the status {}; give the image's own URL, as no redirect is followed",
         response.status);
  return file;
}

}  // namespace

std::string ImageLinks::fetch(const std::string& url) const {
  if (url.starts_with(kFileScheme) && !folder.empty())
    return read_within(folder, std::string_view{url}.substr(kFileScheme.size()));
  const std::string host = hub::http_host(url);
  if (!host.empty() && std::ranges::count(hosts, host, ascii_lower) > 0) return download_image(url);
  fail(
      "it is a link, which this server does not follow; send the file in Base64, or start the server with {}",
      url.starts_with(kFileScheme) ? "--media-path FOLDER" : "--allowed-media-domains HOST");
}

}  // namespace trivet
