// A model on disk, seen in GGUF's terms whatever it is stored as.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files/metadata.h"
#include "quant/tensor_type.h"

namespace trivet {

class WeightFile;

/// Some quantized files store W D H for a matrix W, which spreads its outliers: D is a diagonal of signs, and
/// H the Walsh-Hadamard transform of each block of columns. Such a matrix must be given H D x for the input
/// x.
struct InputRotation {
  int block = 1;
  std::vector<float> signs;  ///< empty for ones
  /// Whether a delta net's output matrix has the value heads of each key head together, against GGUF's rule.
  bool groups_value_heads = false;
};

struct Tensor {
  std::string name;
  TensorType type = TensorType::F32;
  /// The row length first, as GGUF lists it.
  std::vector<int64_t> shape;
  /// The bytes of a tensor that is held in memory. Read them through `read_rows`.
  std::span<const std::byte> data;
  /// Set in a tensor of a file, and in a view of other tensors: writes `count` rows, at least one, to `out`.
  /// Any thread may call it.
  std::function<void(int64_t first, int64_t count, std::byte* out)> make_rows;
  /// Set in a rotated matrix, once the file has become a Model.
  std::shared_ptr<const InputRotation> rotation;
  /// If set, has the system start to read a row from the disk, and does not wait for it.
  std::function<void(int64_t row)> prefetch_row;

  int64_t columns() const { return shape.front(); }
  /// The product of all dimensions but the first.
  int64_t rows() const;
  /// The size that the type and the shape call for.
  size_t bytes() const;

  /// Rows in GGUF's order: a view of `data` or of `scratch`. Throws if their file is damaged or has changed.
  std::span<const std::byte> read_rows(int64_t first, int64_t count, std::vector<std::byte>& scratch) const;
  std::vector<float> to_floats() const;

  bool name_has(std::string_view part) const { return name.find(part) != std::string::npos; }
  /// The N of a name that starts with "blk.N".
  std::optional<int64_t> layer() const;
  /// The name, with the last `part` in it replaced.
  std::string name_with(std::string_view part, std::string_view replacement) const;
};

struct ModelFile {
  std::filesystem::path path;
  Metadata metadata;
  std::vector<Tensor> tensors;
  /// Keeps the tensors' `data` alive.
  std::vector<std::shared_ptr<const void>> storage;
  std::vector<std::shared_ptr<WeightFile>> weight_files;
  /// Where each name is in `tensors`, once `index_tensors` has been called.
  std::map<std::string, size_t, std::less<>> positions;

  /// Takes over the tensors of another file of the same model.
  void append(ModelFile part);

  /// Builds the index that makes `find` fast. Tensors must keep their names afterwards.
  void index_tensors();
  /// Removes the tensors with `part` in their names, and returns them.
  std::vector<Tensor> take_all(std::string_view part);

  /// The metadata key "ARCHITECTURE.`name`".
  std::string key(std::string_view name) const;
  const Tensor* find(std::string_view name) const;
  /// Throws if there is no such tensor.
  const Tensor& tensor(std::string_view name) const;
};

}  // namespace trivet
