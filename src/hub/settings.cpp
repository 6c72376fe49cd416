#include "hub/settings.h"

#include <charconv>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/home_folder.h"
#include "base/printable.h"
#include "base/text_file.h"

namespace trivet::hub {
namespace {

namespace fs = std::filesystem;

fs::path user_folder() {
  if (const auto home = home_folder()) return *home;
  fail("HOME is not set, so the Hugging Face cache cannot be found; set HF_HOME to a folder");
}

/// Fills in $NAME and ${NAME}, where that variable is set.
std::string expand_variables(std::string text) {
  for (size_t at = text.find('$'); at != std::string::npos; at = text.find('$', at)) {
    const bool has_braces = text[at + 1] == '{';
    const size_t first = at + (has_braces ? 2 : 1);
    size_t end = first;
    while (is_ascii_alphanumeric(text[end]) || text[end] == '_') ++end;
    const auto value = environment_variable(text.substr(first, end - first).c_str());
    const bool is_known = value && (!has_braces || text[end++] == '}');
    if (is_known) text.replace(at, end - at, *value);
    at += is_known ? value->size() : 1;
  }
  return text;
}

/// Expands ~ and variables, as huggingface_hub does, since no shell has expanded a value from a container's
/// or a service's settings.
std::optional<fs::path> path_variable(const char* name) {
  std::optional<std::string> value = environment_variable(name);
  if (!value) return std::nullopt;
  if (*value == "~" || value->starts_with("~/")) value->replace(0, 1, user_folder().string());
  return expand_variables(*value);
}

std::optional<fs::path> find_home() {
  if (auto home = path_variable("HF_HOME")) return home;
  if (const auto cache = path_variable("XDG_CACHE_HOME")) return *cache / "huggingface";
  if (const auto home = home_folder()) return *home / ".cache" / "huggingface";
  return std::nullopt;
}

std::string read_token() {
  if (const auto token = environment_variable("HF_TOKEN")) return *token;
  if (const auto token = environment_variable("HUGGING_FACE_HUB_TOKEN")) return *token;
  std::optional<fs::path> file = path_variable("HF_TOKEN_PATH");
  if (const auto home = find_home(); home && !file) file = *home / "token";
  std::error_code ignored;
  return file && exists(*file, ignored) ? read_text_file(*file) : "";
}

std::string find_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string token = read_token();
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  if (has_controls(token))
    fail(
        "the Hugging Face token holds a line break or another control character; set HF_TOKEN to the token "
        "alone");
  return token;
}

std::string find_endpoint() {
  std::string endpoint = environment_variable("HF_ENDPOINT").value_or("https://huggingface.co");
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
    fail("HF_ENDPOINT is '{}', but must start with https:// or http://", printable(endpoint));
  }
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return endpoint;
}

int find_timeout(const char* name, int fallback) {
  const std::string text = environment_variable(name).value_or("0");
  const char* const end = text.data() + text.size();
  int seconds = -1;
  if (std::from_chars(text.data(), end, seconds).ptr != end || seconds < 0)
    fail("{} is '{}', but must be a whole number of seconds", name, printable(text));
  return seconds > 0 ? seconds : fallback;
}

}  // namespace

fs::path find_cache() {
  if (const auto cache = path_variable("HF_HUB_CACHE")) return *cache;
  if (const auto cache = path_variable("HUGGINGFACE_HUB_CACHE")) return *cache;
  const std::optional<fs::path> home = find_home();
  return (home ? *home : user_folder()) / "hub";
}

bool is_switched_on(const char* variable) {
  const std::string value = ascii_upper(environment_variable(variable).value_or(""));
  return value == "1" || value == "TRUE" || value == "YES" || value == "ON";
}

Settings Settings::from_environment() {
  constexpr int kDefaultTimeout = 30;
  const char* const offline =
      environment_variable("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
  const int download_timeout = find_timeout("HF_HUB_DOWNLOAD_TIMEOUT", kDefaultTimeout);
  return {.endpoint = find_endpoint(),
          .token = find_token(),
          .cache = find_cache(),
          .offline_by = is_switched_on(offline) ? offline : "",
          .listing_timeout = find_timeout("HF_HUB_ETAG_TIMEOUT", download_timeout),
          .download_timeout = download_timeout};
}

}  // namespace trivet::hub
