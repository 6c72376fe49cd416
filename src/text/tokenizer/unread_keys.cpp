#include "text/tokenizer/unread_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <variant>

#include "base/fail.h"
#include "base/log.h"
#include "base/printable.h"
#include "files/vocabulary/keys.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;

constexpr auto kKnownKeys = std::to_array<std::string_view>({
    keys::kModel,
    keys::kPreTokenizer,
    keys::kTokens,
    keys::kTypes,
    keys::kScores,
    keys::kMerges,
    keys::kAddSpace,
    keys::kCollapseSpaces,
    keys::kSuppressed,
    keys::kNormalizerNfc,
    keys::kLowercase,
    keys::kStripAccents,
    keys::kMetaspaceScheme,
    // It asks to drop spaces before punctuation from decoded text. We give a reply as the model wrote it.
    "tokenizer.ggml.clean_spaces",
    // These concern BERT's pairs of sentences, and a tokenizer for DNA.
    keys::kSegmentCount,
    "tokenizer.ggml.dna_auto_tags",
});

/// Keys such as mask_token_id, fim_pre_token_id and add_sep_token give tokens roles. Those that play no part
/// in generating text are harmless.
bool gives_a_role(std::string_view key) {
  return key.ends_with("_token_id") || key.ends_with("_token_ids") ||
         (key.starts_with("tokenizer.ggml.add_") && key.ends_with("_token"));
}

/// False for a flag that is off, and for an empty list or string.
bool asks_for_something(const Metadata::Value& value) {
  return std::visit([]<class T>(const T& held) { return held != T{}; }, value);
}

}  // namespace

void check_unread_keys(const Metadata& metadata) {
  for (const auto& [key, entry] : metadata.entries()) {
    if (!key.starts_with("tokenizer.ggml.") || gives_a_role(key)) continue;
    if (std::ranges::find(kKnownKeys, key) != kKnownKeys.end()) continue;
    if (key == keys::kCharacterMap && metadata.get<std::string>(keys::kModel) == kUnigramTokenizer) continue;
    if (!key.starts_with("tokenizer.ggml.normalizer.") && key != keys::kCharacterMap) {
      log_warning(fmt::format("the model's setting '{}' is unknown, and has no effect", printable(key)));
    } else if (asks_for_something(entry.value)) {
      fail("the model's text normalizer '{}' is not supported; use another model", printable(key));
    }
  }
}

}  // namespace trivet
