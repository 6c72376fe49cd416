#include "server/access.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/ascii.h"

namespace trivet {
namespace {

bool is_listed(const std::vector<std::string>& list, std::string_view name) {
  return std::ranges::any_of(list, [&](std::string_view entry) {
    // A URL from an address bar ends in a slash, and an origin never does.
    if (entry.ends_with('/')) entry.remove_suffix(1);
    return entry == "*" || ascii_upper(entry) == ascii_upper(name);
  });
}

std::string_view without_port(std::string_view host) {
  return host.substr(0, host.starts_with('[') ? host.find(']') + 1 : host.find(':'));
}

bool is_own_host(std::string_view name, bool takes_any_address) {
  const bool is_address =
      name.starts_with('[') || name.find_first_not_of("0123456789.") == std::string_view::npos;
  return ascii_upper(name) == "LOCALHOST" ||
         (is_address && (takes_any_address || name.starts_with("127.") || name == "[::1]"));
}

/// A constant-time comparison.
bool is_same_secret(std::string_view given, std::string_view secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

std::string_view key_of(const HttpRequest& request) {
  constexpr std::string_view kScheme = "BEARER ";
  const std::string_view authorization = request.header("authorization");
  return ascii_upper(authorization).starts_with(kScheme) ? authorization.substr(kScheme.size())
                                                         : request.header("x-api-key");
}

}  // namespace

std::optional<Failure> AccessRules::check_source(const HttpRequest& request, Headers& headers) const {
  const std::string_view host = request.header("host");
  if (!host.empty() && !is_own_host(without_port(host), takes_any_address) &&
      !is_listed(hosts, without_port(host)) && !is_listed(hosts, host)) {
    return Failure{403,
                   fmt::format("the host '{}' is not allowed; start the server with --allow-host", host)};
  }
  const std::string_view origin = request.header("origin");
  const bool is_foreign = !origin.empty() && origin != fmt::format("http://{}", host) &&
                          origin != fmt::format("https://{}", host);
  if (is_foreign && !is_listed(origins, origin)) {
    return Failure{
        403, fmt::format("pages from '{}' are not allowed; start the server with --allow-origin", origin)};
  }
  if (is_foreign) headers = {{"Access-Control-Allow-Origin", std::string(origin)}, {"Vary", "Origin"}};
  return std::nullopt;
}

std::optional<Failure> AccessRules::check_key(const HttpRequest& request) const {
  const auto is_given = [&](const std::string& key) {
    return !key.empty() && is_same_secret(key_of(request), key);
  };
  if (api_keys.empty() || std::ranges::count_if(api_keys, is_given) > 0) return std::nullopt;
  return Failure{.status = 401,
                 .message = "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'",
                 .code = "invalid_api_key"};
}

std::string AccessRules::client_of(const HttpRequest& request) const {
  return fmt::format("{} {}", api_keys.empty() ? request.peer : "", key_of(request));
}

}  // namespace trivet
