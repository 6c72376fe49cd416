#include "files/gguf/constants.h"

#include <numeric>
#include <random>

#include "base/file_test.h"
#include "base/os/files.h"
#include "files/gguf/split.h"
#include "files/gguf/writer.h"
#include "files/views/tensor_views.h"
#include "models/import/open_model.h"

namespace trivet {
namespace {

void write_gguf(const std::filesystem::path& path, const Metadata& metadata,
                std::span<const Tensor> tensors) {
  GgufWriter writer(path, metadata, tensors);
  std::vector<std::byte> scratch;
  for (const Tensor& tensor : tensors) writer.write(tensor.read_rows(0, tensor.rows(), scratch));
  writer.finish();
}

using gguf::ValueType;

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class Gguf : public FileTest {
 protected:
  Gguf() {
    std::iota(weights_.begin(), weights_.end(), 1.0F);
    metadata_.set("key_a", std::vector<std::string>{"one", "two"});
    metadata_.set("key_b", int64_t{7});
    tensors_ = {tensor("tensor_a", {3, 2}), tensor("tensor_b", {32})};
  }

  Tensor tensor(std::string name, std::vector<int64_t> shape) const {
    Tensor result{.name = std::move(name), .shape = std::move(shape)};
    result.data = std::as_bytes(std::span(weights_)).first(result.bytes());
    return result;
  }

  std::string good_bytes() const {
    write_gguf(folder_ / "good", metadata_, tensors_);
    return read_file(folder_ / "good");
  }

  /// Written without OutputFile, which waits for the disk.
  ModelFile open_bytes(std::string_view bytes) const {
    remove(folder_ / "model");
    open_to_append(folder_ / "model").write(std::as_bytes(std::span(bytes)));
    return open_model(folder_ / "model");
  }

  /// Opens the good file with `patch` written `skip` bytes after the start of `landmark`.
  ModelFile open_patched(std::string_view landmark, size_t skip, const std::string& patch) const {
    std::string bytes = good_bytes();
    return open_bytes(bytes.replace(bytes.find(landmark) + skip, patch.size(), patch));
  }

  std::filesystem::path write_part(int64_t index, int64_t stated_index,
                                   const std::string& tensor_name) const {
    Metadata metadata = index == 0 ? metadata_ : Metadata();
    metadata.set("split.no", stated_index);
    metadata.set("split.count", int64_t{2});
    metadata.set("split.tensors.count", int64_t{2});
    const std::string path = SplitName{folder_ / "model", 2}.part(index);
    write_gguf(path, metadata, std::array{tensor(tensor_name, {4})});
    return path;
  }

  std::vector<float> weights_ = std::vector<float>(32);
  Metadata metadata_;
  std::vector<Tensor> tensors_;
};

TEST_F(Gguf, TensorsComeBack) {
  const ModelFile model = open_bytes(good_bytes());
  EXPECT_EQ(model.tensor("tensor_a").shape, (std::vector<int64_t>{3, 2}));
  EXPECT_THAT(model.tensor("tensor_a").to_floats(), testing::ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(model.tensor("tensor_b").to_floats(), weights_);
  EXPECT_ERROR(model.tensor("tensor_c"), "has no tensor 'tensor_c'");
}

TEST_F(Gguf, EveryValueKeepsItsStoredType) {
  for (uint32_t number = 0; number <= static_cast<uint32_t>(ValueType::F64); ++number) {
    const ValueType type{number};
    const std::string key = std::to_string(number);
    if (type == ValueType::String || type == ValueType::Array) continue;
    const bool is_real = type == ValueType::F32 || type == ValueType::F64;
    using Value = Metadata::Value;
    metadata_.set(key,
                  is_real                   ? Value(-1.5)
                  : type == ValueType::Bool ? Value(true)
                                            : Value(int64_t{100}),
                  number);
    metadata_.set(key + "s", is_real ? Value(std::vector{0.5, 2.0}) : Value(std::vector<int64_t>{1, 0, 1}),
                  number);
  }
  const ModelFile model = open_bytes(good_bytes());
  for (const auto& [key, entry] : metadata_.entries()) {
    const Metadata::Entry& found = model.metadata.entries().at(key);
    EXPECT_TRUE(found.value == entry.value) << key;
    EXPECT_TRUE(!entry.stored_type || found.stored_type == entry.stored_type) << key;
  }
}

TEST_F(Gguf, NewValuesGetTheTypesThatLlamaCppWants) {
  metadata_.set("real", 0.5);
  metadata_.set("list", std::vector<int64_t>{1});
  metadata_.set("negative", int64_t{-1});
  metadata_.set("large", int64_t{1} << 40);
  const ModelFile model = open_bytes(good_bytes());
  const auto type = [&](const char* key) {
    return ValueType{model.metadata.entries().at(key).stored_type.value()};
  };
  EXPECT_EQ(type("key_b"), ValueType::U32);
  EXPECT_EQ(type("real"), ValueType::F32);
  EXPECT_EQ(type("list"), ValueType::I32);
  EXPECT_EQ(type("negative"), ValueType::I32);
  EXPECT_EQ(model.metadata.get<int64_t>("large"), int64_t{1} << 40);
}

TEST_F(Gguf, InterleavedRowsAreReadFromAnyRow) {
  const Tensor rows = pick_rows(tensor("rows", {1, 12}), {1, 12},
                                [](int64_t row) { return row / 6 * 6 + row % 6 / 2 + row % 2 * 3; });
  const std::vector<float> expected{1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12};
  EXPECT_EQ(rows.to_floats(), expected);
  std::vector<std::byte> scratch;
  EXPECT_TRUE(
      std::ranges::equal(rows.read_rows(5, 3, scratch), std::as_bytes(std::span(expected).subspan(5, 3))));
  EXPECT_ERROR(rows.read_rows(10, 3, scratch), "3 rows from row 10");
}

TEST_F(Gguf, AnUnfinishedFileDoesNotAppear) {
  GgufWriter writer(folder_ / "model", metadata_, tensors_);
  writer.write(tensors_[0].data);
  EXPECT_ERROR(writer.finish(), "not written in full");
  EXPECT_FALSE(exists(folder_ / "model"));
}

TEST_F(Gguf, EveryTruncationIsNamed) {
  const std::string bytes = good_bytes();
  for (size_t size = gguf::kMagic.size(); size < bytes.size(); ++size) {
    EXPECT_ERROR(open_bytes(bytes.substr(0, size)), "is truncated") << size;
  }
}

TEST_F(Gguf, WrongFilesAreNamed) {
  EXPECT_ERROR(open_model(folder_ / "absent"), "does not exist");
  EXPECT_ERROR(open_model(folder_), "has no config.json");
  EXPECT_ERROR(open_bytes(""), "is empty");
  EXPECT_ERROR(open_bytes("hi"), "is not a GGUF file");
  EXPECT_ERROR(open_bytes("\n<!DOCTYPE html><html>"), "web page");
  EXPECT_ERROR(open_bytes("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  EXPECT_ERROR(open_bytes("tjgg\3"), "old GGML");
  EXPECT_ERROR(open_bytes("PK\3\4"), "PyTorch");
}

TEST_F(Gguf, VersionsTwoAndThreeAreRead) {
  EXPECT_EQ(open_patched("GGUF", 4, bytes_of(2U)).tensors.size(), 2U);
  EXPECT_ERROR(open_patched("GGUF", 4, bytes_of(1U)), "version 1");
  EXPECT_ERROR(open_patched("GGUF", 4, bytes_of(4U)), "version 4");
  EXPECT_ERROR(open_patched("GGUF", 4, bytes_of(0x03000000U)), "big-endian");
}

TEST_F(Gguf, FalseMetadataIsRefused) {
  EXPECT_ERROR(open_patched("GGUF", 8, bytes_of(UINT64_MAX)), "tensors, and the limit");
  EXPECT_ERROR(open_patched("GGUF", 16, bytes_of(UINT64_MAX)), "settings, and the limit");
  EXPECT_ERROR(open_patched("GGUF", 24, bytes_of(UINT64_MAX)), "bytes in a key");
  EXPECT_ERROR(open_patched("key_a", 5, bytes_of(13U)), "unknown type 13");
  EXPECT_ERROR(open_patched("key_a", 9, bytes_of(ValueType::Array)), "list of lists");
  EXPECT_ERROR(open_patched("key_a", 13, bytes_of(uint64_t{1} << 61)), "list items");
  EXPECT_ERROR(open_patched("key_a", 21, bytes_of(UINT64_MAX)), "bytes in a string");
  EXPECT_ERROR(open_patched("key_b", 0, "key_a"), "'key_a' appears twice");
  for (const int64_t alignment : {0, 24, -32}) {
    metadata_.set("general.alignmenX", alignment);
    EXPECT_ERROR(open_patched("alignmenX", 0, "alignment"), "not a power of two");
  }
}

TEST_F(Gguf, FalseTensorsAreRefused) {
  constexpr int64_t kLarge = INT32_MAX;
  EXPECT_ERROR(open_patched("tensor_a", 8, bytes_of(5U)), "5 dimensions");
  EXPECT_ERROR(open_patched("tensor_a", 12, bytes_of(int64_t{0})), "dimension of 0");
  EXPECT_ERROR(open_patched("tensor_a", 12, bytes_of(int64_t{-1})), "dimension of -1");
  EXPECT_ERROR(open_patched("tensor_a", 12, bytes_of(kLarge) + bytes_of(kLarge)), "impossible number");
  EXPECT_ERROR(open_patched("tensor_a", 28, bytes_of(TensorType::Q8_0)), "blocks of 32");
  EXPECT_ERROR(open_patched("tensor_a", 28, bytes_of(34U)), "weight format TQ1_0");
  EXPECT_ERROR(open_patched("tensor_a", 28, bytes_of(999U)), "unknown weight format 999");
  EXPECT_ERROR(open_patched("tensor_a", 32, bytes_of(uint64_t{4})), "not aligned");
  EXPECT_ERROR(open_patched("tensor_a", 32, bytes_of(uint64_t{64})), "overlaps");
  EXPECT_ERROR(open_patched("tensor_a", 32, bytes_of(int64_t{-32})), "impossible offset");
  EXPECT_ERROR(open_patched("tensor_b", 0, "tensor_a"), "'tensor_a' appears twice");
}

TEST_F(Gguf, RandomDamageGivesAnErrorOrReadableTensors) {
  const std::string good = good_bytes();
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string bytes = good;
    for (int i = 0; i <= trial % 3; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      const ModelFile model = open_bytes(bytes);
      for (const Tensor& found : model.tensors) EXPECT_LE(found.to_floats().size(), 2 * good.size());
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST_F(Gguf, AnyPartOpensASplitModel) {
  for (const auto& path : {write_part(0, 0, "first"), write_part(1, 1, "second")}) {
    const ModelFile model = open_model(path);
    EXPECT_THAT(model.tensor("second").to_floats(), testing::ElementsAre(1, 2, 3, 4));
    EXPECT_EQ(model.tensors.size(), 2U);
    EXPECT_EQ(model.metadata.get<int64_t>("key_b"), 7);
    EXPECT_FALSE(model.metadata.contains("split.count"));
  }
}

TEST_F(Gguf, WrongPartsAreNamed) {
  const auto first = write_part(0, 0, "first");
  EXPECT_ERROR(open_model(first), "model-00002-of-00002.gguf");
  write_part(1, 0, "second");
  EXPECT_ERROR(open_model(first), "is not part 2 of 2");
  write_part(1, 1, "first");
  EXPECT_ERROR(open_model(first), "appears twice");
  EXPECT_ERROR(open_bytes(read_file(first)), "give them their names back");
}

}  // namespace
}  // namespace trivet
