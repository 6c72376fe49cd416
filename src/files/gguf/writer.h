#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "base/os/output_file.h"
#include "files/model_file.h"

namespace trivet {

/// Writes a GGUF file as its tensors' bytes arrive. Nothing appears at the path before `finish`.
class GgufWriter {
 public:
  /// Takes the names, types and shapes of `tensors`, not their data. Where `metadata` has no stored type,
  /// numbers are written in the 32-bit types that llama.cpp expects.
  GgufWriter(const std::filesystem::path& path, const Metadata& metadata, std::span<const Tensor> tensors);

  /// Appends bytes to the current tensor. Tensors are written in the order given to the constructor.
  void write(std::span<const std::byte> bytes);
  void finish();

 private:
  OutputFile file_;
  std::vector<uint64_t> tensor_bytes_;
  size_t tensor_ = 0;
  uint64_t written_ = 0;
};

}  // namespace trivet
