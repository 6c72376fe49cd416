#include "files/gguf/reader.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/printable.h"
#include "files/gguf/constants.h"
#include "files/gguf/fp8.h"
#include "files/gguf/metadata_reader.h"
#include "files/reading/tensor_placement.h"
#include "files/reading/weight_file.h"

namespace trivet {
namespace {

constexpr uint64_t kMaxTensors = 65536;
constexpr uint64_t kMaxKeys = 65536;
constexpr uint64_t kMaxNameBytes = 1024;
constexpr uint32_t kMaxDimensions = 4;
constexpr int64_t kMaxAlignment = int64_t{1} << 30;

/// Every weight format that GGUF has had, by number, so that a refusal can name it.
constexpr std::array<std::string_view, 43> kFormatNames{
    "F32",      "F16",      "Q4_0",    "Q4_1",  "Q4_2",       "Q4_3",       "Q5_0",       "Q5_1",
    "Q8_0",     "Q8_1",     "Q2_K",    "Q3_K",  "Q4_K",       "Q5_K",       "Q6_K",       "Q8_K",
    "IQ2_XXS",  "IQ2_XS",   "IQ3_XXS", "IQ1_S", "IQ4_NL",     "IQ3_S",      "IQ2_S",      "IQ4_XS",
    "I8",       "I16",      "I32",     "I64",   "F64",        "IQ1_M",      "BF16",       "Q4_0_4_4",
    "Q4_0_4_8", "Q4_0_8_8", "TQ1_0",   "TQ2_0", "IQ4_NL_4_4", "IQ4_NL_4_8", "IQ4_NL_8_8", "MXFP4",
    "NVFP4",    "Q1_0",     "Q2_0"};

void check_magic(HeaderReader& reader) {
  if (reader.text(std::min<uint64_t>(reader.file_size(), gguf::kMagic.size())) == gguf::kMagic) return;
  const std::filesystem::path& path = reader.path();
  if (path.extension() == ".safetensors" || path.extension() == ".json") {
    fail("{} is one file of a Hugging Face model; name the folder that holds it", path.string());
  }
  fail("{} is not a GGUF file; name a GGUF file or a Hugging Face folder", path.string());
}

void check_version(HeaderReader& reader) {
  const auto version = reader.number<uint32_t>();
  if (version >= gguf::kOldestVersion && version <= gguf::kVersion) return;
  const std::string path = reader.path().string();
  if (version == 0) fail_damaged(path, "its version is 0");
  if (version % 0x1000000 == 0) fail("{} is a big-endian GGUF file; get the little-endian one", path);
  fail("{} is GGUF version {}, and Trivet reads versions {} to {}; get a file in one of those", path, version,
       gguf::kOldestVersion, gguf::kVersion);
}

uint64_t read_alignment(const ModelFile& file) {
  const auto alignment = file.metadata.get_or<int64_t>(gguf::kAlignmentKey, gguf::kDefaultAlignment);
  if (alignment < 1 || alignment > kMaxAlignment || !std::has_single_bit(static_cast<uint64_t>(alignment))) {
    fail_damaged(file.path, fmt::format("its alignment, {}, is not a power of two up to 2^30", alignment));
  }
  return static_cast<uint64_t>(alignment);
}

TensorType read_tensor_type(HeaderReader& reader, std::string_view tensor) {
  const auto number = reader.number<uint32_t>();
  for (const TypeInfo& info : kTensorTypes) {
    if (static_cast<uint32_t>(file_type_of(info.type)) == number) return file_type_of(info.type);
  }
  if (number == static_cast<uint32_t>(kIndexType.type)) return kIndexType.type;
  // Read as bytes for now; `read_tensors` converts it once its offset is known.
  if (number == kFp8TypeNumber) return kByteType.type;
  std::string supported;
  for (const TypeInfo& info : kTensorTypes) {
    if (file_type_of(info.type) == info.type) supported += fmt::format(" {}", info.name);
  }
  const std::string format = number < kFormatNames.size()
                                 ? fmt::format("the weight format {}", kFormatNames.at(number))
                                 : fmt::format("the unknown weight format {}", number);
  fail("{} stores '{}' in {}, but Trivet reads only{}; get the model's Q4_K_M, Q6_K or Q8_0 file",
       reader.path().string(), printable(tensor), format, supported);
}

Tensor read_description(HeaderReader& reader) {
  Tensor tensor{.name = std::string(reader.counted_text("bytes in a tensor's name", kMaxNameBytes))};
  const auto dimensions = reader.number<uint32_t>();
  if (dimensions > kMaxDimensions) {
    fail_damaged(reader.path(), fmt::format("tensor '{}' has {} dimensions, and the limit is {}",
                                            printable(tensor.name), dimensions, kMaxDimensions));
  }
  for (uint32_t i = 0; i < dimensions; ++i) tensor.shape.push_back(reader.number<int64_t>());
  if (tensor.shape.empty()) tensor.shape = {1};
  tensor.type = read_tensor_type(reader, tensor.name);
  return tensor;
}

void read_tensors(HeaderReader& reader, uint64_t count, const std::shared_ptr<WeightFile>& weights,
                  ModelFile& file) {
  std::vector<uint64_t> offsets;
  for (uint64_t i = 0; i < count; ++i) {
    file.tensors.push_back(read_description(reader));
    offsets.push_back(reader.number<uint64_t>());
  }
  const uint64_t alignment = read_alignment(file);
  const auto data_start = round_up<uint64_t>(reader.position(), alignment);
  for (uint64_t i = 0; i < count; ++i) {
    Tensor& tensor = file.tensors[i];
    if (offsets[i] % alignment != 0) {
      fail_damaged(file.path, fmt::format("tensor '{}' is not aligned", printable(tensor.name)));
    }
    place_tensor(tensor, weights, data_start, offsets[i]);
    if (tensor.type == kByteType.type) tensor = fp8_as_f16(tensor);
  }
  check_names(file.tensors, file.path);
  weights->finish_adding();
}

}  // namespace

ModelFile read_gguf(const std::filesystem::path& path) {
  const auto weights = std::make_shared<WeightFile>(path);
  HeaderReader reader(weights->input());
  check_magic(reader);
  check_version(reader);
  const uint64_t tensor_count = reader.count("tensors", kMaxTensors);
  const uint64_t key_count = reader.count("settings", kMaxKeys);
  ModelFile file{.path = path, .metadata = read_gguf_metadata(reader, key_count), .weight_files = {weights}};
  read_tensors(reader, tensor_count, weights, file);
  return file;
}

}  // namespace trivet
