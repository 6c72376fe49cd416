#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "files/model_file.h"

namespace trivet {

/// Reads and checks the metadata under an architecture's name, and remembers which keys were read.
class Settings {
 public:
  Settings(const ModelFile& file, std::string_view architecture);

  const ModelFile& file() const { return file_; }

  bool contains(std::string_view key) const { return metadata_.contains(prefix_ + std::string(key)); }
  /// Whether the key is there, with a list of whole numbers or flags.
  bool holds_list(std::string_view key) const;

  /// A whole number from `least` to `most`. Without a fallback, the key must be there.
  int integer(std::string_view key, int least, int most, std::optional<int> fallback = std::nullopt);
  /// A multiple of `step`, from `step` to `most`.
  int multiple_of(std::string_view key, int step, int most, std::optional<int> fallback = std::nullopt);
  /// A number that divides `heads`.
  int divisor_of(std::string_view key, int heads);
  /// A finite number above 0. A stored 0 takes the fallback, as GGUF writers use it for "not set".
  float positive(std::string_view key, std::optional<float> fallback = std::nullopt);
  /// A finite number, which may be 0 or below.
  float real(std::string_view key, std::optional<float> fallback = std::nullopt);
  std::string text(std::string_view key, const std::string& fallback);
  /// Throws if the key is there, with any other text than `wanted`.
  void require_text(std::string_view key, std::string_view wanted);
  bool flag(std::string_view key, bool fallback);
  /// A number for each layer. The file has one for all, or a list, which may go on to cover MTP blocks.
  std::vector<double> numbers_by_layer(std::string_view key, int layers);
  /// The same, for whole numbers from `least` to `most`.
  std::vector<int> integers_by_layer(std::string_view key, int layers, int least, int most);
  /// A list of exactly `count` whole numbers.
  const std::vector<int64_t>& integers(std::string_view key, int count);
  /// Lets a key pass that changes no result in this architecture.
  void ignore(std::string_view key) { read(key); }

  /// A tensor that no block will ask for: one that is really a setting, or that changes no result. Null if
  /// the file lacks it.
  const Tensor* tensor(std::string_view name);
  bool has_read(const Tensor& tensor) const { return read_tensors_.contains(&tensor); }

  /// Throws if a key was never read, unless it is known to be harmless.
  void refuse_unread() const;
  [[noreturn]] void refuse(std::string_view key, std::string_view reason) const;

 private:
  std::string read(std::string_view key);
  std::vector<double> numbers(std::string_view key);

  const ModelFile& file_;
  const Metadata& metadata_;
  std::string architecture_;
  std::string prefix_;
  std::set<std::string, std::less<>> read_;
  std::set<const Tensor*> read_tensors_;
};

}  // namespace trivet
