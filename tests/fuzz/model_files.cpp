// The targets that open weights.
#include <nlohmann/json.hpp>

#include "files/json/limits.h"
#include "files/safetensors/reader.h"
#include "fuzz/support.h"
#include "fuzz/targets.h"
#include "models/import/open_model.h"
#include "models/model.h"
#include "quant/decode.h"

namespace trivet::fuzz {
namespace {

constexpr uint64_t kWeightBytes = 1 << 20;

/// A view makes its rows only when they are read.
void read_outer_rows(const Tensor& tensor) {
  constexpr size_t kLargestToRead = 4096;
  if (tensor.bytes() > kLargestToRead) return;
  std::vector<std::byte> scratch;
  std::vector<float> weights(tensor.columns());
  for (const int64_t row : {int64_t{0}, tensor.rows() - 1}) {
    const std::span<const std::byte> bytes = tensor.read_rows(row, 1, scratch);
    require(bytes.size() == row_bytes(tensor.type, tensor.columns()), "a row has its format's size");
    decode_weights(tensor.type, bytes.data(), weights);
  }
}

void open_and_build(const std::filesystem::path& path) {
  ModelFile file = open_model(path);
  for (const Tensor& tensor : file.tensors) read_outer_rows(tensor);
  const Model model(std::move(file));
  require(model.stored_bytes() <= 4 * kWeightBytes + (1 << 20), "a model is not much larger than its file");
}

/// Gives offsets to the tensors that have none, so that a changed shape need not be refused at once.
std::string with_offsets(std::string_view header) {
  check_json_limits(header, "the header", kModelJsonLimits);
  nlohmann::json tensors = nlohmann::json::parse(header, nullptr, /*allow_exceptions=*/false);
  if (!tensors.is_object()) return std::string(header);
  uint64_t end = 0;
  for (nlohmann::json& tensor : tensors) {
    if (!tensor.contains("shape") || tensor.contains("data_offsets")) continue;
    const nlohmann::json& type = tensor["dtype"];
    uint64_t bytes = type == "U8" ? 1 : type == "F16" || type == "BF16" ? 2 : 4;
    for (const nlohmann::json& size : tensor["shape"])
      bytes *= size.is_number_integer() ? size.get<uint64_t>() : 1;
    tensor["data_offsets"] = {end, end + bytes};
    end += bytes;
  }
  return tensors.dump();
}

/// A header that starts as JSON gets its length.
std::string safetensors_start(std::string_view section) {
  if (!section.starts_with('{')) return std::string(section);
  const std::string header = with_offsets(section);
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header;
}

}  // namespace

void gguf(std::string_view input) {
  for (const uint64_t zeros : {uint64_t{0}, kWeightBytes}) {
    const std::filesystem::path path = fresh_folder() / "model-00001-of-00002.gguf";
    write_file(path, input, zeros);
    succeeds([&] { open_and_build(path); });
  }
}

void safetensors(std::string_view input) {
  const std::filesystem::path folder = fresh_folder();
  write_file(folder / "config.json", take_section(input));
  const std::string start = safetensors_start(take_section(input));
  write_file(folder / "generation_config.json", take_section(input));
  write_file(folder / kSafetensorsIndex, input);
  write_file(folder / (input.empty() ? kSafetensorsFile : "shard.safetensors"), start, kWeightBytes);
  open_and_build(folder);
}

}  // namespace trivet::fuzz
