#include "files/safetensors/reader.h"

#include <algorithm>

#include "base/fail.h"
#include "base/printable.h"
#include "files/json/value.h"
#include "files/reading/header_reader.h"
#include "files/reading/tensor_placement.h"
#include "files/reading/weight_file.h"

namespace trivet {
namespace {

/// The format's own limit.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
/// A vision tower's convolutions have five dimensions.
constexpr size_t kMaxAxes = 8;

TensorType read_type(const JsonValue& dtype) {
  const auto name = dtype.as<std::string>();
  for (const TypeInfo& info : kTensorTypes) {
    if (info.block_weights == 1 && info.name == name) return info.type;
  }
  if (name == kIndexType.name || name == "I64") return kIndexType.type;
  if (name == "U8") return kByteType.type;
  dtype.reject("but Trivet reads F32, F16 and BF16 safetensors; get the unquantized model or a GGUF file");
}

Tensor read_description(std::string name, const JsonValue& entry) {
  Tensor tensor{.name = std::move(name), .type = read_type(entry["dtype"])};
  for (const JsonValue& size : entry["shape"].items()) tensor.shape.push_back(size.as<int64_t>());
  if (tensor.shape.size() > kMaxAxes)
    entry["shape"].reject(fmt::format("with more than the limit of {} dimensions", kMaxAxes));
  std::ranges::reverse(tensor.shape);
  if (tensor.shape.empty()) tensor.shape = {1};
  // A 64-bit integer is presented as two of 32 bits. The clamp keeps an absurd size from overflowing.
  if (entry["dtype"].as<std::string>() == "I64")
    tensor.shape[0] = 2 * std::clamp<int64_t>(tensor.shape[0], 0, INT32_MAX);
  return tensor;
}

ModelFile read_shard(const std::filesystem::path& path) {
  const auto weights = std::make_shared<WeightFile>(path);
  HeaderReader reader(weights->input());
  const JsonValue header = JsonValue::parse(reader.counted_text("bytes of header", kMaxHeaderBytes),
                                            "the header of " + path.string());
  ModelFile shard{.weight_files = {weights}};
  for (const auto& [name, entry] : header.members()) {
    // BERT's checkpoints store the numbers of the positions, which are no weights.
    if (name == "__metadata__" || name.ends_with("embeddings.position_ids")) continue;
    Tensor& tensor = shard.tensors.emplace_back(read_description(name, entry));
    const std::vector<JsonValue> range = entry["data_offsets"].items();
    if (range.size() != 2) entry["data_offsets"].reject("but must hold a start and an end");
    const auto start = static_cast<uint64_t>(range[0].as<int64_t>());
    place_tensor(tensor, weights, reader.position(), start);
    if (static_cast<uint64_t>(range[1].as<int64_t>()) != start + tensor.bytes()) {
      fail_damaged(path, fmt::format("the size of tensor '{}' does not match its shape", printable(name)));
    }
  }
  weights->finish_adding();
  return shard;
}

[[noreturn]] void fail_no_weights(const std::filesystem::path& folder) {
  if (exists(folder / "pytorch_model.bin") || exists(folder / "pytorch_model.bin.index.json")) {
    fail("{} holds PyTorch checkpoints, which Trivet does not read; get the model as safetensors or GGUF",
         folder.string());
  }
  fail("{} has neither {} nor {}; download the model's weights", folder.string(), kSafetensorsFile,
       kSafetensorsIndex);
}

}  // namespace

std::set<std::string> shard_names(const std::filesystem::path& index) {
  const JsonValue weight_map = JsonValue::read(index)["weight_map"];
  std::set<std::string> names;
  for (const auto& [tensor, file] : weight_map.members()) {
    const auto name = file.as<std::string>();
    if (!name.ends_with(".safetensors") || name.find('/') != std::string::npos || name != printable(name)) {
      file.reject("but must name a safetensors file in the same folder");
    }
    names.insert(name);
  }
  if (names.empty()) weight_map.reject("but must list the model's tensors");
  return names;
}

ModelFile read_safetensors(const std::filesystem::path& folder) {
  ModelFile model{.path = folder};
  if (exists(folder / kSafetensorsFile)) {
    model.append(read_shard(folder / kSafetensorsFile));
  } else if (exists(folder / kSafetensorsIndex)) {
    for (const std::string& name : shard_names(folder / kSafetensorsIndex)) {
      if (!exists(folder / name))
        fail("a part of the model is missing; download {}", (folder / name).string());
      model.append(read_shard(folder / name));
    }
  } else {
    fail_no_weights(folder);
  }
  check_names(model.tensors, folder);
  return model;
}

}  // namespace trivet
