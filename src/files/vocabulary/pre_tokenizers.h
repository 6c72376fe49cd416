#pragma once

#include <string_view>
#include <vector>

namespace trivet {

/// A pre-tokenizer: how a family of byte-level BPE models cuts text into words.
struct SplitterFamily {
  /// Its values of tokenizer.ggml.pre. We write the first.
  std::vector<std::string_view> names;
  /// As tokenizer.json spells them. Each cuts the parts that the one before it left.
  std::vector<std::string_view> patterns;
  bool nfc = false;
  /// A word that is a token is taken whole.
  bool ignore_merges = false;
  /// For a file that does not say.
  bool adds_bos = false;
};

/// What converters write in tokenizer.ggml.pre when they do not know the pre-tokenizer.
constexpr std::string_view kUnnamedSplitter = "default";

/// What Hugging Face's ByteLevel and Digits steps do, as patterns.
constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view kDigitPattern = R"(\p{N})";

const std::vector<SplitterFamily>& splitter_families();

/// Throws if no family has this name.
const SplitterFamily& splitter_family(std::string_view name);

}  // namespace trivet
