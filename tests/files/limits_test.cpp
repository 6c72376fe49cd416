// Model files that ask for much time or memory. docs/limits.md lists the limits.
#include <fmt/format.h>

#include "base/file_test.h"
#include "base/os/files.h"
#include "files/json/limits.h"
#include "files/json/value.h"
#include "files/safetensors/reader.h"
#include "files/vocabulary/hf_tokenizer.h"
#include "models/import/open_model.h"
#include "models/import/repairs.h"
#include "models/import/text_model.h"

namespace trivet {
namespace {

class FileLimits : public FileTest {
 protected:
  /// The zeros after the bytes are a hole in the file.
  std::filesystem::path write(std::string_view name, std::string_view bytes, uint64_t zeros = 0) const {
    std::filesystem::path path = folder_ / name;
    remove(path);
    open_to_append(path).write(std::as_bytes(std::span(bytes)));
    resize_file(path, bytes.size() + zeros);
    return path;
  }

  static std::string length(uint64_t size) { return {reinterpret_cast<const char*>(&size), sizeof size}; }
};

TEST(JsonLimits, EachIsNamedAndStringsDoNotCount) {
  const auto check = [](std::string_view text) {
    check_json_limits(text, "it", {.nesting = 2, .keys = 2, .values = 4});
  };
  EXPECT_NO_THROW(check(R"({"a": ["\"[[[:::,,,", 1], "b": 2})"));
  EXPECT_ERROR(check("[[[]]]"), "deeper than 2 levels");
  EXPECT_ERROR(check(R"({"a": 1, "b": 2, "c": 3})"), "more than 2 keys");
  EXPECT_ERROR(check("[1, 2, 3, 4, 5]"), "more than 4 values");
}

TEST_F(FileLimits, ASideFileIsNeitherEndlessNorHugeNorDeep) {
  std::filesystem::create_symlink("/dev/zero", folder_ / "config.json");
  EXPECT_ERROR(open_model(folder_), "not a regular file");
  EXPECT_ERROR(JsonValue::read(write("large.json", "{", 256 << 20)), "limit of 256 MiB");
  EXPECT_ERROR(JsonValue::read(write("deep.json", std::string(101, '['))), "deeper than 100");
}

TEST_F(FileLimits, ASideFileIsReadAsItsEditorSavedIt) {
  EXPECT_EQ(JsonValue::read(write("wide.json", {"\xFF\xFE\x37\0", 4})).as<int64_t>(), 7);
  EXPECT_ERROR(JsonValue::read(write("latin.json", "\n\"\xE9\"")), "line 2");
  write("tokenizer.json", "{\n\n\"model\" {}}");
  Metadata metadata;
  EXPECT_ERROR(read_hf_tokenizer(folder_, 2, metadata), "line 3");
}

TEST_F(FileLimits, AHeaderHasALargestSize) {
  const std::string start = std::string("GGUF\3\0\0\0", 8) + length(0) + length(1);
  const std::string setting = length(1) + std::string("a\x08\0\0\0", 5) + length(256 << 20);
  EXPECT_ERROR(open_model(write("model", start + setting, 512 << 20)), "limit of 256 MiB");
}

TEST_F(FileLimits, ATensorHasFewDimensions) {
  const std::string header =
      R"({"a": {"dtype": "F32", "shape": [1, 1, 1, 1, 1, 1, 1, 1, 1], "data_offsets": [0, 4]}})";
  write(kSafetensorsFile, length(header.size()) + header, 4);
  EXPECT_ERROR(read_safetensors(folder_), "limit of 8 dimensions");
}

TEST_F(FileLimits, TokensAreFewAndTheirIdsWhole) {
  const auto read = [&](std::string_view id, int64_t tokens) {
    write(
        "tokenizer.json",
        fmt::format(
            R"({{"pre_tokenizer": {{"type": "ByteLevel"}}, "model": {{"vocab": {{"a": {}}}, "merges": []}}}})",
            id));
    Metadata metadata;
    read_hf_tokenizer(folder_, tokens, metadata);
  };
  EXPECT_NO_THROW(read("1", 2));
  EXPECT_ERROR(read("1", INT32_MAX), "the limit is 4194304");
  for (const char* id : {"0.5", "1e30", "\"1\""}) EXPECT_ERROR(read(id, 2), "not a whole number") << id;
  write("generation_config.json", R"({"eos_token_id": [1e30]})");
  EXPECT_ERROR(read("1", 2), "not a whole number");
}

ModelFile with_blocks(const std::string& architecture, int count, std::string_view ending) {
  ModelFile model;
  model.metadata.set("general.architecture", architecture);
  for (int block = 0; block < count; ++block)
    model.tensors.push_back({.name = fmt::format("blk.{}.{}", block, ending), .shape = {2, 2, 1}});
  return model;
}

// In quadratic time, this would take minutes.
TEST(ManyTensors, AreRenamedDroppedAndFound) {
  constexpr int kBlocks = 65536;
  ModelFile model = with_blocks("qwen35", kBlocks, "ssm_dt");
  model.metadata.set("qwen35.block_count", int64_t{kBlocks / 2});
  model.metadata.set("qwen35.nextn_predict_layers", int64_t{kBlocks / 4});
  apply_repairs(model);
  model = text_model(std::move(model));
  for (int block = 0; block < kBlocks; ++block) {
    const std::string name = fmt::format("blk.{}.ssm_dt.bias", block);
    const Tensor* found = model.find(name);
    const bool is_dropped = block >= kBlocks / 2 && block < kBlocks / 4 * 3;
    ASSERT_EQ(found != nullptr ? found->name : "", is_dropped ? "" : name);
  }
}

TEST(ManyTensors, TheLargestBlockCountDoesNotOverflow) {
  ModelFile model = with_blocks("llama", 2, "a");
  model.tensors.push_back({.name = fmt::format("blk.{}.a", INT64_MAX - 1)});
  model.tensors.push_back({.name = fmt::format("blk.{}.a", INT64_MAX)});
  model.metadata.set("llama.block_count", int64_t{INT64_MAX});
  model.metadata.set("llama.nextn_predict_layers", int64_t{1});
  EXPECT_EQ(text_model(model).tensors.size(), 3U);
}

TEST(ManyTensors, AHalfOfAFusedOneCannotTakeAnothersName) {
  ModelFile model = with_blocks("gptoss", 1, "ffn_gate_up_exps.weight");
  model.tensors.push_back({.name = "blk.0.ffn_up_exps.weight"});
  EXPECT_ERROR(apply_repairs(model), "appears twice");
}

}  // namespace
}  // namespace trivet
