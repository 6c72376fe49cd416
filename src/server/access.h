#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/failure.h"
#include "server/http/exchange.h"

namespace trivet {

/// Who may use the server. Without these checks, any page in the user's browser could: by a request from its
/// own origin, or by pointing its own host name at this machine.
struct AccessRules {
  /// A client needs one of them, if there are any.
  std::vector<std::string> api_keys;
  /// Beside the server's own. In both lists, "*" stands for all.
  std::vector<std::string> origins;
  /// Beside "localhost" and loopback addresses.
  std::vector<std::string> hosts;
  /// Any numeric address may be the Host, as the server is not on loopback alone.
  bool takes_any_address = false;

  /// Refuses a foreign host or page. For a page that is allowed, it adds the CORS headers.
  std::optional<Failure> check_source(const HttpRequest& request, Headers& headers) const;
  std::optional<Failure> check_key(const HttpRequest& request) const;

  /// Tells clients apart, so that one's prompts are not in the cache for another: by their key and, unless
  /// the server checks keys, by their address too.
  std::string client_of(const HttpRequest& request) const;
};

}  // namespace trivet
