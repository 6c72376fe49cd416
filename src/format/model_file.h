// A model on disk, seen in GGUF's terms whatever it is stored as.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/metadata.h"
#include "format/tensor_type.h"

namespace trivet {

struct Tensor {
  std::string name;
  TensorType type = TensorType::F32;
  /// The row length first, as GGUF lists it.
  std::vector<int64_t> shape;
  /// As stored. Read it through `read_rows`.
  std::span<const std::byte> data;
  /// If not 0, each run of this many stored rows has two halves, which `read_rows` interleaves.
  /// Hugging Face keeps Llama's query and key rows so.
  int64_t interleave_rows = 0;

  int64_t columns() const { return shape.front(); }
  /// The product of all dimensions but the first.
  int64_t rows() const;
  /// The size of `data` that the type and the shape call for.
  size_t bytes() const;

  /// Rows in GGUF's order: a view of the file where that is possible, and otherwise of `scratch`.
  std::span<const std::byte> read_rows(int64_t first, int64_t count, std::vector<std::byte>& scratch) const;
  std::vector<float> to_floats() const;
};

struct ModelFile {
  std::filesystem::path path;
  Metadata metadata;
  std::vector<Tensor> tensors;
  /// Keeps the tensors' bytes alive.
  std::vector<std::shared_ptr<const void>> storage;
  /// The files that it is read from.
  std::vector<std::filesystem::path> sources;

  /// Takes over the tensors of another file of the same model.
  void append(ModelFile part);

  const Tensor* find(std::string_view name) const;
  /// Throws if there is no such tensor.
  const Tensor& tensor(std::string_view name) const;
};

/// Maps a GGUF file, any part of a split one, or a Hugging Face folder. Reads no weights.
ModelFile open_model(const std::filesystem::path& path);

}  // namespace trivet
