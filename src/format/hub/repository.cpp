#include "format/hub/repository.h"

#include <algorithm>

#include "base/fail.h"
#include "format/ascii.h"
#include "format/hub/hash.h"
#include "format/json_value.h"
#include "format/printable.h"

namespace trivet::hub {
namespace {

constexpr size_t kMaxPageBytes = size_t{64} << 20;
/// The hub lists a thousand files on a page.
constexpr int kMaxPages = 200;

// Commits, hashes and paths become file names in the cache, so each is checked as it arrives.

std::string read_hash(const JsonValue& value, size_t digits) {
  auto hash = value.as<std::string>();
  if (hash.size() != digits || hash.find_first_not_of("0123456789abcdef") != std::string::npos) {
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

/// The query of the next page's URL, or nothing. The rest is dropped, so that the token stays with our
/// endpoint.
std::string next_query(std::string_view link) {
  const size_t relation = link.find("rel=\"next\"");
  if (relation == std::string_view::npos) return "";
  const std::string_view url = link.substr(0, link.rfind('>', relation));
  return std::string(url.substr(std::min(url.rfind('?'), url.size())));
}

}  // namespace

struct Repository::Page {
  JsonValue json;
  std::string next_query;
};

Repository::Repository(Settings settings, std::string name)
    : settings_(std::move(settings)), name_(std::move(name)) {
  commit_ = read_hash(get_page(fmt::format("api/models/{}/revision/main", name_)).json["sha"], kSha1Digits);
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

void Repository::download(const RemoteFile& file, uint64_t first_byte, const BodySink& sink) const {
  get(fmt::format("{}/resolve/{}/{}", name_, commit_, escape_path(file.path)), first_byte, sink);
}

HttpResponse Repository::get(const std::string& route, uint64_t first_byte, const BodySink& sink) const {
  HttpResponse response;
  try {
    response = http_get(
        {settings_.endpoint + "/" + route, settings_.token, first_byte, settings_.timeout_seconds}, sink);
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
  const HttpResponse response = get(route, 0, [&](uint64_t /*offset*/, std::string_view piece) {
    body += piece;
    if (body.size() > kMaxPageBytes) fail("{} is too long; check HF_ENDPOINT", source);
  });
  if (body.starts_with('<'))
    fail("{} is a web page; check HF_ENDPOINT, and whether the network wants a login", source);
  return {JsonValue::parse(body, source), next_query(response.link)};
}

void Repository::fail_gated() const {
  fail("{0} is gated; accept its terms at {1}/{0}, and set HF_TOKEN to a token of that account", name_,
       settings_.endpoint);
}

void Repository::fail_status(const HttpResponse& response, std::string_view route) const {
  if (response.error_code == "GatedRepo") fail_gated();
  const std::string answer =
      fmt::format("{} answers HTTP {} for {}", settings_.endpoint, response.status, name_);
  if (response.status == 401 && settings_.token.empty()) {
    fail("{}: it does not exist, or it is private or gated; check the name, or set HF_TOKEN", answer);
  }
  if (response.status == 401) fail("{}: the token was not accepted; check HF_TOKEN, or log in again", answer);
  if (response.status == 403)
    fail("{}: access is denied; check that HF_TOKEN may read it, and accept its terms if it has any", answer);
  if (response.status == 404 && route.starts_with("api/"))
    fail("{}: there is no such model; check the name", answer);
  if (response.status == 404) fail("{}: {} is listed but missing; try again later", answer, printable(route));
  if (response.status == 429 || response.status >= 500)
    throw NetworkError(answer + ": the server is busy or failing; try again later");
  fail("{}; check HF_ENDPOINT", answer);
}

}  // namespace trivet::hub
