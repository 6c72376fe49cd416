#include "files/json/sidecar_file.h"

#include "base/fail.h"
#include "base/os/input_file.h"
#include "base/text_file.h"

namespace trivet {

std::string read_sidecar_file(const std::filesystem::path& path) {
  constexpr size_t kMaxBytes = size_t{256} << 20;
  const InputFile file(path);
  if (file.size() > kMaxBytes)
    fail("{} is larger than the limit of {} MiB; download it again", path.string(), kMaxBytes >> 20);
  std::string bytes(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return decode_text(bytes, path.string());
}

std::string read_sidecar_json(const std::filesystem::path& path) {
  constexpr std::string_view kInfinity = "Infinity";
  constexpr std::string_view kLargest = "1.0e+308";
  std::string text = read_sidecar_file(path);
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') is_in_string = !is_in_string;
    if (is_in_string && text[i] == '\\') ++i;
    if (!is_in_string && text.compare(i, kInfinity.size(), kInfinity) == 0)
      kLargest.copy(&text[i], kLargest.size());
  }
  return text;
}

}  // namespace trivet
