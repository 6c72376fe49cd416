#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "base/os/descriptor.h"

namespace trivet {

/// A file, a pipe or a terminal, read as its bytes arrive.
class InputStream {
 public:
  /// Standard input.
  InputStream();
  explicit InputStream(const std::filesystem::path& path);

  /// Whether `read_into` can return at once. Waits for that until the timeout, or until a signal comes.
  bool wait(std::chrono::milliseconds timeout) const;
  /// Waits for more bytes, and appends them. Returns false at the end of the input.
  bool read_into(std::string& bytes) const;

 private:
  Descriptor file_;
};

/// Whether standard input is a pipe or a file that can be read: no terminal, and not closed as by nohup.
bool is_input_redirected();

}  // namespace trivet
