#include "models/import/open_tower.h"

#include "base/fail.h"
#include "files/gguf/reader.h"
#include "models/import/huggingface/tower.h"

namespace trivet {

ModelFile open_tower_file(const std::filesystem::path& path) {
  std::error_code unreachable;
  if (!is_directory(path, unreachable)) return read_gguf(path);
  if (!has_hf_tower(path)) fail("{} is not the folder of a model with a vision tower", path.string());
  return read_hf_tower(path);
}

}  // namespace trivet
