#include "format/hub/settings.h"

#include <charconv>

#include "base/environment.h"
#include "base/fail.h"
#include "base/files.h"
#include "format/ascii.h"
#include "format/printable.h"

namespace trivet::hub {
namespace {

namespace fs = std::filesystem;

fs::path user_folder() {
  if (const auto home = environment_variable("HOME")) return *home;
  fail("HOME is not set, so the Hugging Face cache cannot be found; set HF_HOME to a folder");
}

std::optional<fs::path> path_variable(const char* name) {
  const std::optional<std::string> value = environment_variable(name);
  if (value && value->starts_with("~/")) return user_folder() / value->substr(2);
  return value;
}

std::optional<fs::path> find_home() {
  if (auto home = path_variable("HF_HOME")) return home;
  if (const auto cache = path_variable("XDG_CACHE_HOME")) return *cache / "huggingface";
  if (environment_variable("HOME")) return user_folder() / ".cache" / "huggingface";
  return std::nullopt;
}

fs::path find_cache() {
  if (const auto cache = path_variable("HF_HUB_CACHE")) return *cache;
  if (const auto cache = path_variable("HUGGINGFACE_HUB_CACHE")) return *cache;
  const std::optional<fs::path> home = find_home();
  return (home ? *home : user_folder()) / "hub";
}

std::string read_token() {
  if (const auto token = environment_variable("HF_TOKEN")) return *token;
  std::optional<fs::path> file = path_variable("HF_TOKEN_PATH");
  if (const auto home = find_home(); home && !file) file = *home / "token";
  std::error_code ignored;
  return file && exists(*file, ignored) ? read_file(*file) : "";
}

std::string find_token() {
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

}  // namespace

Settings Settings::from_environment() {
  const std::string offline = ascii_upper(environment_variable("HF_HUB_OFFLINE").value_or(""));
  Settings settings{.endpoint = find_endpoint(),
                    .token = find_token(),
                    .cache = find_cache(),
                    .offline = offline == "1" || offline == "TRUE" || offline == "YES" || offline == "ON"};
  if (const auto timeout = environment_variable("HF_HUB_DOWNLOAD_TIMEOUT")) {
    const char* end = timeout->data() + timeout->size();
    if (std::from_chars(timeout->data(), end, settings.timeout_seconds).ptr != end ||
        settings.timeout_seconds < 1) {
      fail("HF_HUB_DOWNLOAD_TIMEOUT is '{}', but must be a positive number of seconds", printable(*timeout));
    }
  }
  return settings;
}

}  // namespace trivet::hub
