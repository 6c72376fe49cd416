// Distinguishes the zeros that an unfinished download leaves from the zeros that real models contain.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "files/metadata.h"

namespace trivet {

/// Fewer zeros in a row than this are never taken for damage.
inline constexpr uint64_t kLeastLostBytes = uint64_t{1} << 20;

struct FileRange {
  uint64_t start = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - start; }
};

/// A tensor as a file has it, under GGUF's name or Hugging Face's.
struct StoredTensor {
  std::string name;
  FileRange place;
  uint64_t row_bytes = 0;
  /// The size of one expert's matrix, or 0 if the tensor does not stack experts.
  uint64_t expert_bytes = 0;
};

/// For each token, whether it is ordinary text, whose embedding is never all zeros. Reserved, control and
/// padding tokens may have zero rows. Empty for a model without a vocabulary.
std::vector<bool> text_tokens(const Metadata& metadata);

struct FileContents {
  /// In the file's order.
  std::span<const StoredTensor> tensors;
  uint64_t file_size = 0;
  const std::vector<bool>* text_tokens = nullptr;
  std::function<bool(const StoredTensor&)> starts_with_zeros;
};

/// The first tensor that lost weights to a stretch of zeros, or null if the zeros belong to the model.
const StoredTensor* find_lost_tensor(FileRange zeros, const FileContents& file);

}  // namespace trivet
