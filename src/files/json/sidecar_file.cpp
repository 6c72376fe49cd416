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

}  // namespace trivet
