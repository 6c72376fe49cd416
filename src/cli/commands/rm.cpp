#include <fmt/format.h>

#include <cstdio>
#include <iostream>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/os/terminal.h"
#include "cli/commands/commands.h"
#include "cli/terminal/safe_text.h"
#include "serving/catalogue.h"

namespace trivet {
namespace {

struct RmFlags {
  std::vector<std::string> names;
  bool is_sure = false;
  bool is_dry_run = false;
};

void print_removal(const ModelRemoval& removal) {
  using Fate = hub::Removal::Fate;
  uint64_t freed = 0;
  for (const hub::Removal::Item& item : removal.files.items())
    freed += item.fate == Fate::Deleted ? item.bytes : 0;
  fmt::print("Removing {} frees {}:\n", safe_for_terminal(removal.name), format_bytes(freed));
  for (const auto& [file, fate, bytes] : removal.files.items()) {
    fmt::print("  {:>10}  {}{}\n", format_bytes(bytes), safe_for_terminal(file.string()),
               fate == Fate::Shared    ? " (only the link: another model or revision has the same file)"
               : fate == Fate::Outside ? " (only the link: the file is not among the cache's blobs)"
                                       : "");
  }
  std::fflush(stdout);
}

bool user_agrees() {
  std::fputs("Delete? [y/N] ", stderr);
  std::string answer;
  std::getline(std::cin, answer);
  return ascii_lower(answer) == "y" || ascii_lower(answer) == "yes";
}

void remove_models(const RmFlags& flags) {
  // A wrong name stops the command before it deletes anything.
  std::set<std::string> names;
  std::set<std::filesystem::path> first_files;
  for (const std::string& name : flags.names) {
    const ModelRemoval removal = prepare_removal(name);
    if (first_files.insert(removal.files.items().front().file).second) names.insert(removal.name);
  }
  // In reverse order an earlier revision goes before the newest one, whose name it would take over.
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    const ModelRemoval removal = prepare_removal(*name);
    print_removal(removal);
    if (flags.is_dry_run) continue;
    if (!flags.is_sure && is_terminal(stdin) && !user_agrees()) fail("{} was not removed", removal.name);
    removal.files.run();
  }
}

}  // namespace

void add_rm_command(CLI::App& app) {
  const auto flags = std::make_shared<RmFlags>();
  CLI::App* command = app.add_subcommand("rm", "Delete models from the Hugging Face cache");
  command->add_option("NAME", flags->names, "Models, as 'trivet list' names them")->type_name("")->required();
  command->add_flag("-y,--yes", flags->is_sure, "Do not ask on a terminal");
  command->add_flag("--dry-run", flags->is_dry_run, "Only say what would be deleted");
  command->footer("Example:\n  trivet rm HuggingFaceTB/SmolLM2-135M-Instruct");
  command->callback([flags] { remove_models(*flags); });
}

}  // namespace trivet
