#include "cli/flags/single_dash.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "cli/terminal/safe_text.h"

namespace trivet {
namespace {

constexpr auto kSingleDashFlags = std::to_array<std::string_view>(
    {"-cmoe",  "-cmoed", "-cnv",    "-cram", "-ctk",  "-ctkd",   "-ctv", "-ctvd", "-dev",
     "-devd",  "-hf",    "-hfd",    "-hff",  "-hft",  "-jf",     "-md",  "-mg",   "-mm",
     "-ncffn", "-ncmoe", "-ncmoed", "-ngl",  "-ngld", "-no-cnv", "-np",  "-rea",  "-sm",
     "-st",    "-sys",   "-sysf",   "-tb",   "-td",   "-ts",     "-ub"});

bool is_single_dash(std::string_view flag) {
  return std::ranges::find(kSingleDashFlags, flag) != kSingleDashFlags.end();
}

}  // namespace

std::string declared_name(const std::string& flag) { return is_single_dash(flag) ? "-" + flag : flag; }

const CLI::Option* find_option(const CLI::App& command, const std::string& flag) {
  return command.get_option_no_throw(declared_name(flag));
}

std::vector<std::string> spellings(const CLI::Option& option) {
  std::vector<std::string> flags;
  for (const std::string& name : option.get_snames()) flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames())
    flags.push_back((is_single_dash("-" + name) ? "-" : "--") + name);
  return flags;
}

std::string describe_wrong_usage(const CLI::App* /*app*/, const CLI::Error& error) {
  std::string message = "error:";
  for (const std::string& word : CLI::detail::split(error.what(), ' ')) {
    const bool is_doubled = word.starts_with("--") && is_single_dash(word.substr(1, word.find(':') - 1));
    message += " " + word.substr(is_doubled ? 1 : 0);
  }
  return safe_for_terminal(message) + "\nRun with --help to see the flags.\n";
}

std::string SingleDashFormatter::make_group(std::string group, bool is_positional,
                                            std::vector<const CLI::Option*> options) const {
  return group == kNotInHelp ? ""
                             : Formatter::make_group(std::move(group), is_positional, std::move(options));
}

std::string SingleDashFormatter::make_option_name(const CLI::Option* option, bool is_positional) const {
  if (is_positional) return Formatter::make_option_name(option, is_positional);
  return CLI::detail::join(spellings(*option));
}

std::string SingleDashFormatter::make_option_opts(const CLI::Option* option) const {
  const std::string value = option->get_type_size() > 0 ? " " + option->get_type_name() : "";
  return option->get_required() ? value + " (required)" : value;
}

}  // namespace trivet
