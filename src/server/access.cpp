#include "server/access.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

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

/// OpenAI's and Anthropic's header, of which either may be empty. Anthropic's clients may fill in both.
std::array<std::string_view, 2> keys_of(const HttpRequest& request) {
  constexpr std::string_view kScheme = "BEARER ";
  std::string_view bearer = request.header("authorization");
  bearer = ascii_upper(bearer).starts_with(kScheme) ? bearer.substr(kScheme.size()) : "";
  bearer.remove_prefix(std::min(bearer.find_first_not_of(' '), bearer.size()));
  return {bearer, request.header("x-api-key")};
}

/// The first of the request's keys that is among `keys`, or empty.
std::string_view valid_key_of(const HttpRequest& request, const std::vector<std::string>& keys) {
  for (const std::string_view given : keys_of(request)) {
    const auto is_given = [&](const std::string& key) { return !key.empty() && is_same_secret(given, key); };
    if (std::ranges::count_if(keys, is_given) > 0) return given;
  }
  return "";
}

}  // namespace

std::optional<Failure> AccessRules::check_source(const HttpRequest& request, Headers& headers) const {
  const std::string_view host = request.header("host");
  if (!host.empty() && !is_own_host(without_port(host), is_beyond_loopback) &&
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
  if (api_keys.empty() || !valid_key_of(request, api_keys).empty()) return std::nullopt;
  return Failure{.status = 401,
                 .message = "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'",
                 .code = "invalid_api_key"};
}

std::optional<Failure> AccessRules::check_download(const HttpRequest& request) const {
  // Browsers send an Origin with every POST. A page that is allowed to chat may still not fill the disk.
  if (request.headers.contains("origin"))
    return Failure{403, "a web page may not download models; run `trivet pull`"};
  if (!is_beyond_loopback || !api_keys.empty()) return std::nullopt;
  return Failure{403,
                 "downloads are off, since other machines can reach this server; start it with an --api-key, "
                 "or run `trivet pull` on its machine"};
}

std::optional<Failure> AccessRules::check_load(const HttpRequest& request) {
  // A page can send a GET without an Origin, as for an image. The browser then names only the kind of site.
  const std::string_view site = request.header("sec-fetch-site");
  if (request.headers.contains("origin") || (site != "cross-site" && site != "same-site"))
    return std::nullopt;
  return Failure{
      403, "another site's page may not load models; start the server with --allow-origin, and use fetch"};
}

std::string AccessRules::client_of(const HttpRequest& request) const {
  if (!api_keys.empty()) return fmt::format(" {}", valid_key_of(request, api_keys));
  const auto [bearer, other] = keys_of(request);
  return fmt::format("{} {}", request.peer, bearer.empty() ? other : bearer);
}

}  // namespace trivet
