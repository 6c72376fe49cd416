#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/failure.h"
#include "server/http/exchange.h"

namespace trivet {

/// Who may use the server. Without these checks, any page in the user's browser could: by a cross-origin
/// request, or by DNS rebinding.
struct AccessRules {
  /// A client needs one of them, if there are any.
  std::vector<std::string> api_keys;
  /// The allowed origins besides the server's own. In this list and the next, "*" allows all.
  std::vector<std::string> origins;
  /// The allowed hosts besides "localhost" and loopback addresses.
  std::vector<std::string> hosts;
  /// Other machines can reach the server, so any numeric address may be the Host.
  bool is_beyond_loopback = false;

  /// Refuses a foreign host or page. For a page that is allowed, it adds the CORS headers.
  std::optional<Failure> check_source(const HttpRequest& request, Headers& headers) const;
  std::optional<Failure> check_key(const HttpRequest& request) const;
  /// Whether a request that has passed those checks may also make the server download a model.
  std::optional<Failure> check_download(const HttpRequest& request) const;

  /// Whether such a request, if it is a GET, may make the server load a model.
  static std::optional<Failure> check_load(const HttpRequest& request);
  /// Identifies a client, so that clients do not share cached prefixes: by its API key and, if the server
  /// checks no keys, by its address too.
  std::string client_of(const HttpRequest& request) const;
};

}  // namespace trivet
