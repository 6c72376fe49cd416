#include "files/gguf/split.h"

#include <algorithm>

#include "base/fail.h"
#include "files/gguf/reader.h"
#include "files/reading/damage.h"
#include "files/reading/tensor_placement.h"

namespace trivet {
namespace {

constexpr std::string_view kIndexKey = "split.no";
constexpr std::string_view kCountKey = "split.count";
constexpr std::string_view kTensorCountKey = "split.tensors.count";

ModelFile read_part(const SplitName& name, int64_t index) {
  const std::string path = name.part(index);
  if (!std::filesystem::exists(path)) {
    fail("part {} of {} of the model is missing; download {}", index + 1, name.count, path);
  }
  ModelFile part = read_gguf(path);
  if (part.metadata.get_or<int64_t>(kIndexKey, -1) != index ||
      part.metadata.get_or<int64_t>(kCountKey, -1) != name.count) {
    fail("{} is not part {} of {}, as its name says; download it again", path, index + 1, name.count);
  }
  return part;
}

ModelFile join_parts(const SplitName& name) {
  ModelFile model = read_part(name, 0);
  for (int64_t index = 1; index < name.count; ++index) model.append(read_part(name, index));
  const auto found = std::ssize(model.tensors);
  if (const auto stated = model.metadata.get_or<int64_t>(kTensorCountKey, found); stated != found) {
    fail_damaged(model.path, fmt::format("its parts hold {} tensors instead of {}", found, stated));
  }
  check_names(model.tensors, model.path);
  return model;
}

}  // namespace

std::optional<SplitName> SplitName::parse(std::string_view name) {
  constexpr std::string_view kPattern = "-#####-of-#####.gguf";
  if (name.size() < kPattern.size()) return std::nullopt;
  const std::string_view ending = name.substr(name.size() - kPattern.size());
  const auto matches = [](char c, char wanted) { return wanted == '#' ? c >= '0' && c <= '9' : c == wanted; };
  if (!std::ranges::equal(ending, kPattern, matches)) return std::nullopt;
  return SplitName{.stem = std::string(name.substr(0, name.size() - kPattern.size())),
                   .count = std::stoi(std::string(ending.substr(kPattern.rfind('-') + 1)))};
}

std::string SplitName::part(int64_t index) const {
  return fmt::format("{}-{:05}-of-{:05}.gguf", stem, index + 1, count);
}

ModelFile read_gguf_parts(const std::filesystem::path& path) {
  ModelFile model = read_gguf(path);
  if (const auto count = model.metadata.get_or<int64_t>(kCountKey, 1); count > 1) {
    const std::optional<SplitName> name = SplitName::parse(path.string());
    if (!name || name->count != count) {
      fail("{} is one of {} parts of a model; give them their names back, starting with {}", path.string(),
           count, SplitName{"NAME", count}.part(0));
    }
    model = join_parts(*name);
  }
  for (const std::string_view key : {kIndexKey, kCountKey, kTensorCountKey}) model.metadata.erase(key);
  return model;
}

}  // namespace trivet
