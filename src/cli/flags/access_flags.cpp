#include "cli/flags/access_flags.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/comma_list.h"
#include "base/fail.h"
#include "base/text_file.h"

namespace trivet {
namespace {

/// With no key, or an empty one, the server would let everyone in.
void add_api_keys(const char* flag, std::vector<std::string> keys, AccessRules& access) {
  // HTTP drops the spaces around a header's value, so no client could send them.
  for (std::string& key : keys) CLI::detail::trim(key);
  if (keys.empty() || std::ranges::count(keys, "") > 0)
    throw CLI::ValidationError(flag, "is empty, which would let everyone in");
  access.api_keys.insert(access.api_keys.end(), keys.begin(), keys.end());
}

/// One key a line. Empty lines and those that start with # are left out.
std::vector<std::string> read_api_keys(const std::string& path) {
  std::string text = read_text_file(path);
  std::ranges::replace(text, '\r', '\n');
  std::vector<std::string> keys;
  for (std::string line : CLI::detail::split(text, '\n')) {
    if (CLI::detail::trim(line).empty() || line[0] == '#') continue;
    keys.push_back(line);
    // The message does not quote the line, since it may end up in a log.
    if (line.find(" #") != std::string::npos || line.find("\t#") != std::string::npos) {
      fail(
          "key {} in {} has a # after a space, which may or may not be part of it; give a comment its own "
          "line",
          keys.size(), path);
    }
  }
  return keys;
}

}  // namespace

void add_access_flags(CLI::App& command, AccessRules& access) {
  command
      .add_option_function<std::string>(
          "--api-key",
          [&access](const std::string& keys) { add_api_keys("--api-key", split_list(keys), access); },
          "Clients must send one of these keys")
      ->type_name("KEY,KEY")
      ->envname("TRIVET_API_KEY")
      ->trigger_on_parse();
  command
      .add_option_function<std::string>(
          "--api-key-file",
          [&access](const std::string& path) { add_api_keys("--api-key-file", read_api_keys(path), access); },
          "The same, from a file with one key a line")
      ->type_name("PATH")
      ->trigger_on_parse();
  command.add_option("--allow-origin", access.origins, "Web pages that may use the server, or *")
      ->type_name("URL,URL")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--allow-host", access.hosts, "Other host names of the server, or *")
      ->type_name("NAME,NAME")
      ->delimiter(',')
      ->allow_extra_args(false);
}

}  // namespace trivet
