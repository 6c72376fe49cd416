#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <span>
#include <vector>

#include "base/os/input_file.h"
#include "files/reading/zeroed_weights.h"

namespace trivet {

/// A GGUF or safetensors file. As its weights are read, it watches for the zeros that an unfinished download
/// or copy leaves in their place.
class WeightFile {
 public:
  explicit WeightFile(const std::filesystem::path& path) : input_(path) {}

  const InputFile& input() const { return input_; }

  void add(StoredTensor tensor) { tensors_.push_back(std::move(tensor)); }
  /// Called after the last `add`. Throws if two tensors share bytes.
  void finish_adding();
  /// See `text_tokens`.
  void set_text_tokens(std::vector<bool> flags) { text_tokens_ = std::move(flags); }

  /// As InputFile::read. Also throws if the bytes lie in a stretch of zeros that replaced weights.
  void read(uint64_t offset, std::span<std::byte> out) const;

 private:
  void check_zeros_at(uint64_t offset) const;

  InputFile input_;
  /// In the file's order.
  std::vector<StoredTensor> tensors_;
  std::vector<bool> text_tokens_;
  mutable std::mutex mutex_;
  /// Long runs of zeros that were checked and are part of the model.
  mutable std::vector<FileRange> accepted_;
};

}  // namespace trivet
