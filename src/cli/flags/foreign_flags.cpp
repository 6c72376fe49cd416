#include "cli/flags/foreign_flags.h"

#include <fmt/core.h>

#include <array>
#include <string_view>

#include "base/log.h"

namespace trivet {
namespace {

struct Advice {
  /// With a space before and after each.
  std::string_view flags;
  std::string_view words;
};

constexpr auto kAdvice = std::to_array<Advice>({
    {" -b --batch-size ", "-ub alone sets the size of a step"},
    {" -tb --threads-batch ", "-t serves prompts too"},
    {" -cnv -i -st --single-turn --interactive ", "`run` answers once with -p or -f, and chats without"},
    {" -ot --override-tensor ", "--n-cpu-moe keeps experts in host memory"},
    {" -fit --fit ", "fitting is always on, and keeps the values that you give"},
    {" -cb --cont-batching -kvu --kv-unified --no-context-shift ", "the server always works so"},
    {" --no-mmap --mlock --no-warmup --color -co --no-display-prompt ", "drop it"},
    {" --list-devices ", "run `trivet devices`"},
    {" --rpc ", "mpirun spreads a model over machines"},
    {" --grammar --grammar-file -j --json-schema ", "the server takes a JSON schema in response_format"},
    {" -ngld --gpu-layers-draft ", "the draft model is fitted too, and -devd chooses its device"},
    {" -mm --mmproj --lora --embedding --embeddings -nkvo --rope-scaling --rope-scale --chat-template "
     "--chat-template-file ",
     "Trivet has nothing like it"},
});

}  // namespace

void advise_on_foreign_flags(std::span<char* const> arguments) {
  for (const std::string_view argument : arguments) {
    for (const auto& [flags, words] : kAdvice) {
      if (flags.find(fmt::format(" {} ", argument)) != std::string_view::npos)
        log_info(fmt::format("note: {} is a flag of llama.cpp; {}", argument, words));
    }
  }
}

}  // namespace trivet
