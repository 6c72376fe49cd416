#include "cli/flags/prompt_cache_flags.h"

#include <cstdint>
#include <string>

#include "cli/flags/size_flag.h"

namespace trivet {
namespace {

/// As in llama-server, a bare number is MiB, and -1 is no limit.
uint64_t parse_cache_ram(const std::string& text) {
  if (text == "-1") return UINT64_MAX;
  if (text == "0") return 0;
  const bool is_bare = !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
  return parse_size("--cache-ram", is_bare ? text + "M" : text);
}

}  // namespace

void add_prompt_cache_flags(CLI::App& command, PromptCacheOptions& options) {
  const auto check = [&options] {
    if (options.memory_bytes == uint64_t{0} && !options.folder.empty())
      throw CLI::ValidationError("--cache-disk",
                                 "prompts reach the disk through memory, so --cache-ram cannot be 0");
  };
  command
      .add_option_function<std::string>(
          "--cram,--cache-ram",
          [&options, check](const std::string& text) {
            options.memory_bytes = parse_cache_ram(text);
            check();
          },
          "Host memory for cached prompts, in MiB or as 8G; 0 for none (default: as planned)")
      ->type_name("SIZE");
  CLI::Option* const disk = command.add_option_function<std::string>(
      "--cache-disk",
      [&options, check](const std::string& folder) {
        if (folder.empty()) throw CLI::ValidationError("--cache-disk", "is empty; give it a folder");
        options.folder = folder;
        check();
      },
      "Keep cached prompts in this folder, across restarts");
  disk->type_name("DIR");
  command
      .add_option_function<std::string>(
          "--cache-disk-size",
          [&options](const std::string& text) { options.disk_bytes = parse_size("--cache-disk-size", text); },
          "The most that they take there (default: 32G)")
      ->type_name("SIZE")
      ->needs(disk);
}

}  // namespace trivet
