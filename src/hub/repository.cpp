#include "hub/repository.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/printable.h"
#include "files/json/value.h"
#include "hub/hash.h"

namespace trivet::hub {
namespace {

constexpr size_t kMaxPageBytes = size_t{64} << 20;
/// The hub lists a thousand files on a page.
constexpr int kMaxPages = 200;

// Commits, hashes and paths become file names in the cache, so each is checked as it arrives.

std::string read_hash(const JsonValue& value, size_t digits) {
  auto hash = value.as<std::string>();
  if (!is_hash(hash, digits)) {
    value.reject(fmt::format("but must be {} hexadecimal digits", digits));
  }
  return hash;
}

std::string read_path(const JsonValue& value) {
  auto path = value.as<std::string>();
  const std::string framed = "/" + path + "/";
  const auto has = [&](std::string_view part) { return framed.find(part) != std::string::npos; };
  if (has("//") || has("/./") || has("/../") || has_controls(path))
    value.reject("which is not a path inside the repository");
  return path;
}

RemoteFile read_entry(const JsonValue& entry) {
  const auto size = entry["size"].as<int64_t>();
  if (size < 0) entry["size"].reject("but must not be negative");
  RemoteFile file{.path = read_path(entry["path"]), .size = static_cast<uint64_t>(size)};
  const JsonValue hash = entry["lfs"] ? entry["lfs"]["oid"] : entry["oid"];
  // A gated repository shows asterisks to those who have no access.
  if (!hash.as<std::string>().starts_with('*'))
    file.hash = read_hash(hash, entry["lfs"] ? kSha256Digits : kSha1Digits);
  return file;
}

/// The URL in a Link header that has the relation "next", or nothing.
std::string_view next_url(std::string_view links) {
  for (size_t open = links.find('<'); open != std::string_view::npos;) {
    const size_t close = links.find('>', open);
    if (close == std::string_view::npos) break;
    const std::string_view url = links.substr(open + 1, close - open - 1);
    open = links.find('<', close);
    std::string parameters = ascii_upper(links.substr(close, open - close));
    std::erase_if(parameters, [](char c) { return c == '"' || c == ' '; });
    if (parameters.find(";REL=NEXT") != std::string::npos) return url;
  }
  return {};
}

}  // namespace

struct Repository::Page {
  JsonValue json;
  std::string next_query;
};

Repository::Repository(Settings settings, std::string name, const std::string& revision)
    : settings_(std::move(settings)),
      name_(std::move(name)),
      revision_(revision.empty() ? "main" : revision) {
  const Page page = get_page(fmt::format("api/models/{}/revision/{}", name_, escape_component(revision_)));
  commit_ = read_hash(page.json["sha"], kSha1Digits);
  list_files();
}

void Repository::list_files() {
  std::string query = "?recursive=true";
  for (int pages = 0; !query.empty(); ++pages) {
    if (pages == kMaxPages) fail("{} lists too many files; download the model yourself and use -m", name_);
    const Page page = get_page(fmt::format("api/models/{}/tree/{}{}", name_, commit_, query));
    for (const JsonValue& entry : page.json.items()) {
      if (entry["type"].as<std::string>() == "file") files_.push_back(read_entry(entry));
    }
    query = page.next_query;
  }
}

std::vector<std::string> Repository::paths() const {
  std::vector<std::string> result;
  for (const RemoteFile& file : files_) result.push_back(file.path);
  return result;
}

const RemoteFile& Repository::file(std::string_view path) const {
  const auto found = std::ranges::find(files_, path, &RemoteFile::path);
  if (found == files_.end()) fail("{} lacks the file {}; choose another repository", name_, printable(path));
  if (found->hash.empty()) fail_gated();
  return *found;
}

void Repository::download(const RemoteFile& file, ByteRange range, const BodySink& sink) const {
  const bool is_whole = range.first == 0 && range.end == file.size;
  get(fmt::format("{}/resolve/{}/{}", name_, commit_, escape_path(file.path)),
      is_whole ? std::nullopt : std::optional(range), settings_.download_timeout, sink);
}

std::string Repository::read(const RemoteFile& file, ByteRange range) const {
  constexpr int kMaxAttempts = 3;
  struct Enough {};
  std::string bytes;
  const uint64_t wanted = range.end - range.first;
  for (int attempt = 1; bytes.size() < wanted; ++attempt) {
    bytes.clear();
    try {
      download(file, range, [&](uint64_t offset, std::string_view piece) {
        if (offset != range.first + bytes.size())
          throw NetworkError(
              fmt::format("{} does not serve parts of files; pull the model, and plan it by its name",
                          settings_.endpoint));
        bytes += piece.substr(0, wanted - bytes.size());
        if (offset + piece.size() > range.end) throw Enough();
      });
      if (bytes.size() < wanted)
        throw NetworkError(fmt::format("{} is shorter than it was listed; try again", file.path));
    } catch (const Enough&) {
      break;
    } catch (const NetworkError&) {
      if (attempt == kMaxAttempts) throw;
    }
  }
  return bytes;
}

HttpResponse Repository::get(const std::string& route, std::optional<ByteRange> range, int timeout,
                             const BodySink& sink) const {
  HttpResponse response;
  try {
    response = http_get({settings_.endpoint + "/" + route, settings_.token, range, timeout}, sink);
  } catch (const NetworkError& error) {
    throw NetworkError(fmt::format("cannot get {} from {}: {}; check the network and try again", name_,
                                   settings_.endpoint, error.what()));
  }
  if (!response.succeeded()) fail_status(response, route);
  return response;
}

Repository::Page Repository::get_page(const std::string& route) const {
  const std::string source = fmt::format("the answer of {} about {}", settings_.endpoint, name_);
  std::string body;
  const HttpResponse response =
      get(route, std::nullopt, settings_.listing_timeout, [&](uint64_t /*offset*/, std::string_view piece) {
        body += piece;
        if (body.size() > kMaxPageBytes) fail("{} is too long; check HF_ENDPOINT", source);
      });
  if (body.starts_with('<'))
    fail("{} is a web page; check HF_ENDPOINT, and whether the network wants a login", source);
  // Only the query is taken from the link, so that the token stays with our endpoint.
  const std::string_view next = next_url(response.link);
  const size_t query = next.find('?');
  if (!next.empty() && query == std::string_view::npos)
    fail("{} goes on at {}, which is no page of it; check HF_ENDPOINT", source, printable(next));
  return {JsonValue::parse(body, source), next.empty() ? "" : std::string(next.substr(query))};
}

void Repository::fail_gated() const {
  fail("{0} is gated; accept its terms at {1}/{0}, and set HF_TOKEN to a token of that account", name_,
       settings_.endpoint);
}

void Repository::fail_status(const HttpResponse& response, std::string_view route) const {
  if (response.error_code == "GatedRepo") fail_gated();
  const long status = response.status;
  std::string answer = fmt::format(
      "{} answers HTTP {} for {}",
      response.other_origin.empty() ? settings_.endpoint : printable(response.other_origin), status, name_);
  if (!response.error_message.empty()) answer += fmt::format(" ({})", printable(response.error_message));

  if (status == 408 || status == 429 || status >= 500)
    throw NetworkError(answer + ": the server is busy or failing; try again later");
  if (!response.other_origin.empty()) {
    fail("{}: {} redirects there, and the token does not follow; check HF_ENDPOINT and any proxy or firewall",
         answer, settings_.endpoint);
  }
  if (status == 401 && settings_.token.empty())
    fail("{}: it does not exist, or it is private or gated; check the name, or set HF_TOKEN", answer);
  if (status == 401) fail("{}: the token was not accepted; check HF_TOKEN, or log in again", answer);
  if (status == 403)
    fail("{}: access is denied; check that HF_TOKEN may read it, and accept its terms if it has any", answer);
  if (response.error_code == "RevisionNotFound")
    fail("{}: it has no branch, tag or commit '{}'; write {}@REVISION with one that it has", answer,
         revision_, name_);
  if (status == 404 && route.starts_with("api/"))
    fail("{}: there is no such model, or it is private; check the name and HF_TOKEN", answer);
  if (status == 404) fail("{}: {} is listed but missing; try again later", answer, printable(route));
  fail("{}; check HF_ENDPOINT", answer);
}

}  // namespace trivet::hub
