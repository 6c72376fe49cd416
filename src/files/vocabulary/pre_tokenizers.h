#pragma once

#include <string_view>
#include <vector>

namespace trivet {

/// A pre-tokenizer: how a family of byte-level BPE models cuts text into words.
struct PreTokenizerFamily {
  /// Its names in tokenizer.ggml.pre. `quantize` writes the first.
  std::vector<std::string_view> names;
  /// The regexes, as in tokenizer.json. Each splits the parts that the previous one produced.
  std::vector<std::string_view> patterns;
  bool nfc = false;
  /// A word that is a token is taken whole.
  bool ignore_merges = false;
  /// The default for a file without tokenizer.ggml.add_bos_token.
  bool adds_bos = false;
};

/// What converters write in tokenizer.ggml.pre when they do not know the pre-tokenizer.
constexpr std::string_view kUnnamedPreTokenizer = "default";

/// What Hugging Face's ByteLevel and Digits steps do, as patterns.
constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view kDigitPattern = R"(\p{N})";

const std::vector<PreTokenizerFamily>& pre_tokenizer_families();

/// Throws if no family has this name.
const PreTokenizerFamily& pre_tokenizer_family(std::string_view name);

}  // namespace trivet
