#include "base/os/shared_library.h"

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "base/log_sink.h"
#include "base/os/own_folder.h"

namespace trivet::test {
namespace {

/// Call it in a child process, since redirecting the log and loading a module cannot be undone.
[[noreturn]] void load_module_and_leave() {
  redirect_log([](std::string_view line) { std::fprintf(stderr, "<%s>", std::string(line).c_str()); });
  const std::filesystem::path module = own_folder() / "tests/base/liblogging_module.so";
  std::filesystem::current_path(own_folder());
  void* warn = load_symbol(std::filesystem::relative(module), "warn_from_module");
  std::filesystem::current_path("/");
  reinterpret_cast<void (*)()>(warn)();
  std::_Exit(file_holding(warn) == module ? 0 : 1);
}

TEST(SharedLibraryDeathTest, AModuleSharesTheLogAndIsFoundFromAnotherFolder) {
  EXPECT_EXIT(load_module_and_leave(), testing::ExitedWithCode(0), "^<warning: hot>$");
}

}  // namespace
}  // namespace trivet::test
