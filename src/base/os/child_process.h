#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace trivet {

struct ChildLimits {
  std::chrono::milliseconds time{};
  size_t memory_bytes = 0;
  size_t output_bytes = 0;
};

struct ChildResult {
  enum class End : uint8_t { Exited, Crashed, NotInstalled, TookTooLong, WroteTooMuch };

  End end = End::Exited;
  /// The exit status, if it exited.
  int status = 0;
  std::string output;
  /// The first few KiB of its standard error.
  std::string errors;
};

/// Runs a program from PATH on untrusted `input`, and kills it at a limit. There is no shell. The program
/// gets no environment variable and none of our open files, and cannot write to a file. Any thread may call
/// this.
ChildResult run_child(std::vector<std::string> arguments, std::string_view input, const ChildLimits& limits);

}  // namespace trivet
