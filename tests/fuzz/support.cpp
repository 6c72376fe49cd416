#include "fuzz/support.h"

#include <unistd.h>

#include <cstdlib>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/os/files.h"

namespace trivet::fuzz {

void require(bool holds, std::string_view promise) {
  if (holds) return;
  log_info("This does not hold: " + std::string(promise));
  std::abort();
}

bool succeeds(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    require(!std::string_view(error.what()).starts_with("internal error"),
            "no input causes an internal error");
    return false;
  }
}

std::string_view take_section(std::string_view& input) {
  const std::string_view section = input.substr(0, input.find('\f'));
  input.remove_prefix(std::min(input.size(), section.size() + 1));
  return section;
}

size_t take_choice(std::string_view& input, size_t count) {
  if (input.empty()) return 0;
  return static_cast<uint8_t>(std::exchange(input, input.substr(1)).front() - '0') % count;
}

std::filesystem::path fresh_folder() {
  static const std::filesystem::path kFolder =
      std::filesystem::temp_directory_path() / ("trivet-fuzz-" + std::to_string(getpid()));
  remove_all(kFolder);
  make_folder(kFolder);
  return kFolder;
}

void write_file(const std::filesystem::path& path, std::string_view bytes, uint64_t zeros) {
  if (bytes.empty()) return;
  open_to_append(path).write(std::as_bytes(std::span(bytes)));
  resize_file(path, bytes.size() + zeros);
}

}  // namespace trivet::fuzz
