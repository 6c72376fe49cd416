// libFuzzer's entry points. It passes over --target=NAME, as it does any flag with two dashes.
#include <cstdint>
#include <map>
#include <span>

#include "base/error.h"
#include "fuzz/support.h"
#include "fuzz/targets.h"

namespace {

void (*chosen_target)(std::string_view input) = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  namespace fuzz = trivet::fuzz;
  const std::map<std::string_view, decltype(chosen_target)> targets{
      {"--target=gguf", fuzz::gguf},           {"--target=safetensors", fuzz::safetensors},
      {"--target=tokenizer", fuzz::tokenizer}, {"--target=jinja", fuzz::jinja},
      {"--target=reply", fuzz::reply},         {"--target=schema", fuzz::schema},
      {"--target=request", fuzz::request},     {"--target=pattern", fuzz::pattern}};
  for (const char* argument : std::span(*arguments, *count)) {
    if (targets.contains(argument)) chosen_target = targets.at(argument);
  }
  fuzz::require(chosen_target != nullptr, "--target=NAME names a target of tests/fuzz/targets.h");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  trivet::fuzz::succeeds([&] { chosen_target({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
