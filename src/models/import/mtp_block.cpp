#include "models/import/mtp_block.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>

#include "models/import/rotated_weights.h"

namespace trivet {
namespace {

std::optional<int64_t> first_mtp_layer(const ModelFile& file) {
  std::optional<int64_t> first;
  for (const Tensor& tensor : file.tensors) {
    const std::optional<int64_t> layer = tensor.name_has(".nextn.") ? tensor.layer() : std::nullopt;
    if (layer && (!first || layer < first)) first = layer;
  }
  return first;
}

}  // namespace

ModelFile mtp_block_of(const ModelFile& file) {
  ModelFile block{.path = file.path};
  const std::optional<int64_t> layer = first_mtp_layer(file);
  if (!layer) return block;
  block.storage = file.storage;
  block.weight_files = file.weight_files;
  ModelFile marked = file;
  mark_rotated_weights(marked);
  std::ranges::copy_if(marked.tensors, std::back_inserter(block.tensors),
                       [&](const Tensor& tensor) { return tensor.layer() == layer; });
  return block;
}

bool holds_only_mtp_block(const ModelFile& file) {
  return first_mtp_layer(file) &&
         std::ranges::none_of(file.tensors, [](const Tensor& tensor) { return tensor.layer() == 0; });
}

std::vector<std::filesystem::path> mtp_files_beside(const std::filesystem::path& model) {
  constexpr std::string_view kPrefix = "mtp-";
  std::vector<std::filesystem::path> found;
  if (model.extension() != ".gguf") return found;
  std::error_code error;
  const std::filesystem::path folder = model.has_parent_path() ? model.parent_path() : ".";
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string stem = entry.path().stem();
    if (!stem.starts_with(kPrefix) || entry.path().extension() != ".gguf") continue;
    const std::string name = stem.substr(kPrefix.size());
    if (model.stem().string().starts_with(name.substr(0, name.rfind('-')))) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace trivet
