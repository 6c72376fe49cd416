#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace trivet::hub {

/// A failure that may be transient: no connection, a broken one, or a busy server.
class NetworkError : public Error {
 public:
  using Error::Error;
};

/// From `first` up to `end`, which is not included.
struct ByteRange {
  uint64_t first = 0;
  uint64_t end = 0;
};

struct HttpRequest {
  std::string url;
  /// The bearer token. It is sent only to the URL's own scheme, host and port, even after a redirect.
  std::string token;
  /// If empty, the whole body is requested.
  std::optional<ByteRange> range;
  int timeout_seconds = 0;
  /// For a server that is not trusted: no redirect is followed, and the timeout is for the whole transfer.
  bool is_confined = false;
};

struct HttpResponse {
  long status = 0;
  /// The scheme, host and port that answered, if a redirect led to others than were asked.
  std::string other_origin;
  // Headers, empty where absent.
  std::string link;
  std::string error_code;
  std::string error_message;

  bool succeeded() const { return status == 200 || status == 206; }
};

/// Takes a body piece by piece, with each piece's place in the whole. A server may start at 0 whatever was
/// asked.
using BodySink = std::function<void(uint64_t offset, std::string_view piece)>;

/// Follows redirects. `sink` sees only the body of a success.
HttpResponse http_get(const HttpRequest& request, const BodySink& sink);

/// The host that `http_get` would ask, in lower case. Empty unless the URL is a valid one for HTTP or HTTPS.
std::string http_host(const std::string& url);

/// Percent-encodes one component of a path, slashes included.
std::string escape_component(std::string_view text);
/// Percent-encodes all but the slashes.
std::string escape_path(std::string_view path);

}  // namespace trivet::hub
