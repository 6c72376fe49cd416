#include "models/import/rotated_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/printable.h"
#include "files/reading/damage.h"
#include "ops/ops.h"

namespace trivet {
namespace {

using Integers = std::vector<int64_t>;
using Names = std::vector<std::string>;

constexpr std::string_view kRotatedEmbedding = "token_embd.weight";

/// Those whose converter writes rotations. Others may rearrange their tensors as they load.
constexpr std::array<std::string_view, 5> kRotatableArchitectures{"llama", "qwen3", "qwen3moe", "qwen35",
                                                                  "qwen35moe"};

/// An expert's input and inner values stay inside the experts' kernels, where nothing can rotate them.
constexpr std::array<std::string_view, 10> kRotatableInLayers{
    ".attn_q.weight",      ".attn_k.weight",   ".attn_v.weight", ".attn_qkv.weight", ".attn_gate.weight",
    ".attn_output.weight", ".ffn_gate.weight", ".ffn_up.weight", ".ffn_down.weight", ".ssm_out.weight"};

/// Removes each key as it is read, so that check_foreign_keys refuses any that remain.
class RotationKeys {
 public:
  explicit RotationKeys(ModelFile& model) : model_(model) {}

  static std::string full(std::string_view name) { return fmt::format("prism.hadamard.{}", name); }

  template <class T>
  T take(std::string_view name) {
    T value = model_.metadata.get<T>(full(name));
    model_.metadata.erase(full(name));
    return value;
  }

  template <class T>
  T take_if_there(std::string_view name) {
    return model_.metadata.contains(full(name)) ? take<T>(name) : T{};
  }

  std::string take_one_of(std::string_view name, std::initializer_list<std::string_view> known) {
    auto value = take<std::string>(name);
    if (std::ranges::count(known, value) == 0) refuse(name, printable(value));
    return value;
  }

  [[noreturn]] void refuse(std::string_view name, std::string_view value) const {
    fail("{} has rotated weights whose {} is {}, which Trivet does not support; use another file",
         model_.path.string(), full(name), value);
  }

  [[noreturn]] void fail_key(std::string_view name, std::string_view fault) const {
    fail_damaged(model_.path, fmt::format("{} {}", full(name), fault));
  }

 private:
  ModelFile& model_;
};

/// The rotation of each width of input. Without signs there is one for all, under the width 0.
using RotationsByWidth = std::map<int64_t, std::shared_ptr<const InputRotation>>;

RotationsByWidth read_rotations(RotationKeys& keys) {
  keys.take_one_of("transform", {"normalized-sylvester-walsh-hadamard"});
  keys.take_one_of("axis", {"input-last-dimension"});
  const auto block = keys.take<int64_t>("block_size");
  if (block < 1 || block > HadamardOp::kMaxBlock || !std::has_single_bit(static_cast<uint64_t>(block)))
    keys.refuse("block_size", std::to_string(block));
  InputRotation rotation{.block = static_cast<int>(block),
                         .groups_value_heads = keys.take_if_there<bool>("gdn_v_grouped")};
  if (keys.take_one_of("sign_mode", {"identity", "explicit"}) == "identity")
    return {{0, std::make_shared<InputRotation>(rotation)}};

  const auto signs = keys.take<Integers>("sign_values");
  if (!std::ranges::all_of(signs, [](int64_t sign) { return sign == 1 || sign == -1; }))
    keys.fail_key("sign_values", "holds a number other than 1 and -1");
  RotationsByWidth rotations;
  std::span<const int64_t> rest = signs;
  for (const int64_t width : keys.take<Integers>("sign_widths")) {
    if (width < 1 || width > std::ssize(rest) || rotations.contains(width))
      keys.fail_key("sign_widths", fmt::format("has the width {} twice, or without its signs", width));
    rotation.signs.assign(rest.begin(), rest.begin() + width);
    rotations[width] = std::make_shared<InputRotation>(rotation);
    rest = rest.subspan(width);
  }
  if (!rest.empty()) keys.fail_key("sign_values", "holds more signs than the widths call for");
  return rotations;
}

/// A rotated embedding is stored as a rotated matrix is, so the two lists of names need no telling apart.
std::set<std::string> read_rotated_names(RotationKeys& keys, const ModelFile& model) {
  const auto matrices = keys.take<Names>("weight_names");
  const auto tables = keys.take_if_there<Names>("inverse_weight_names");
  for (const std::string& name : matrices) {
    const auto ends_name = [&](std::string_view ending) { return name.ends_with(ending); };
    if (name != "output.weight" && std::ranges::none_of(kRotatableInLayers, ends_name))
      keys.refuse("weight_names", fmt::format("a list with '{}'", printable(name)));
  }
  for (const std::string& name : tables) {
    if (name != kRotatedEmbedding)
      keys.refuse("inverse_weight_names", fmt::format("a list with '{}'", printable(name)));
  }
  const bool is_tied = !tables.empty() && model.find("output.weight") == nullptr;
  if (keys.take_if_there<bool>("tied_output") != is_tied)
    keys.fail_key("tied_output", "disagrees with the file's embedding and output matrix");
  std::set<std::string> names(matrices.begin(), matrices.end());
  names.insert(tables.begin(), tables.end());
  return names;
}

}  // namespace

void mark_rotated_weights(ModelFile& model) {
  if (!model.metadata.contains(RotationKeys::full("version"))) return;
  RotationKeys keys(model);
  if (const auto version = keys.take<int64_t>("version"); version != 1 && version != 2)
    keys.refuse("version", std::to_string(version));
  const auto& architecture = model.metadata.get<std::string>("general.architecture");
  if (std::ranges::count(kRotatableArchitectures, architecture) == 0) {
    fail(
        "{} has rotated weights (prism.hadamard), which Trivet does not support in a {} model; use another "
        "file",
        model.path.string(), printable(architecture));
  }
  const RotationsByWidth rotations = read_rotations(keys);
  std::set<std::string> names = read_rotated_names(keys, model);
  for (Tensor& tensor : model.tensors) {
    if (names.erase(tensor.name) == 0) continue;
    const auto found = rotations.find(rotations.contains(0) ? 0 : tensor.columns());
    if (found == rotations.end())
      keys.fail_key("sign_widths", fmt::format("lacks the width of '{}'", printable(tensor.name)));
    if (tensor.columns() % found->second->block != 0)
      keys.fail_key("block_size", fmt::format("does not divide the width of '{}'", printable(tensor.name)));
    tensor.rotation = found->second;
  }
  if (!names.empty())
    keys.fail_key("weight_names", fmt::format("lists '{}', which is missing", printable(*names.begin())));
}

}  // namespace trivet
