#include "text/tokenizer/character_map.h"

#include <utf8proc.h>

#include <cstring>

#include "base/fail.h"
#include "files/vocabulary/keys.h"
#include "text/strings/utf8.h"

namespace trivet {
namespace {

/// NFKC's longest has 33. The limit keeps a file from blowing up a text.
constexpr size_t kMaxReplacementBytes = 64;
/// Hugging Face's tokenizer looks up a cluster of at most so many bytes whole, and a longer one by
/// characters.
constexpr size_t kMaxWholeCluster = 5;

/// The fields of a unit of the trie.
struct TrieUnit {
  uint32_t bits;

  bool has_label(uint8_t byte) const { return (bits & 0x800000FF) == byte; }
  bool ends_rule() const { return (bits & 0x100) != 0; }
  /// The unit's own index, xor this, xor a byte, is the index of that byte's child.
  uint32_t offset() const { return (bits >> 10) << ((bits & 0x200) != 0 ? 8 : 0); }
  /// Only for the child 0 of a unit that ends a rule.
  uint32_t value() const { return bits & 0x7FFFFFFF; }
};

[[noreturn]] void fail_damaged_map() {
  fail("the model's {} is damaged; download or convert the model again", tokenizer_keys::kCharacterMap);
}

size_t first_cluster_size(std::string_view text) {
  Utf8Character last = first_character(text);
  size_t size = last.size;
  for (int32_t state = 0; size < text.size(); size += last.size) {
    const Utf8Character next = first_character(text.substr(size));
    if (utf8proc_grapheme_break_stateful(static_cast<int32_t>(last.code), static_cast<int32_t>(next.code),
                                         &state))
      break;
    last = next;
  }
  return size;
}

}  // namespace

CharacterMap::CharacterMap(const Metadata& metadata) {
  std::string bytes;
  for (const int64_t byte : metadata.get_or<std::vector<int64_t>>(tokenizer_keys::kCharacterMap, {}))
    bytes += static_cast<char>(byte);
  if (bytes.empty()) return;

  uint32_t trie_bytes = 0;
  if (bytes.size() < sizeof trie_bytes) fail_damaged_map();
  std::memcpy(&trie_bytes, bytes.data(), sizeof trie_bytes);
  bytes.erase(0, sizeof trie_bytes);
  if (trie_bytes == 0 || trie_bytes % sizeof(uint32_t) != 0 || trie_bytes > bytes.size()) fail_damaged_map();
  units_.resize(trie_bytes / sizeof(uint32_t));
  std::memcpy(units_.data(), bytes.data(), trie_bytes);
  replacements_ = bytes.substr(trie_bytes);
}

std::optional<std::string_view> CharacterMap::find(std::string_view text) const {
  if (units_.empty()) return std::nullopt;
  size_t children = TrieUnit{units_.front()}.offset();
  for (const uint8_t byte : text) {
    const size_t index = children ^ byte;
    if (byte == 0 || index >= units_.size() || !TrieUnit{units_[index]}.has_label(byte)) break;
    const TrieUnit unit{units_[index]};
    children = index ^ unit.offset();
    if (!unit.ends_rule()) continue;

    if (children >= units_.size() || TrieUnit{units_[children]}.value() >= replacements_.size())
      fail_damaged_map();
    const std::string_view all = replacements_;
    const std::string_view rest = all.substr(TrieUnit{units_[children]}.value(), kMaxReplacementBytes + 1);
    if (rest.find('\0') == std::string_view::npos) fail_damaged_map();
    return rest.substr(0, rest.find('\0'));
  }
  return std::nullopt;
}

void CharacterMap::move_cluster(std::string_view& text, std::string& normalized) const {
  std::string_view cluster = text.substr(0, first_cluster_size(text));
  text.remove_prefix(cluster.size());
  if (const auto whole = cluster.size() <= kMaxWholeCluster ? find(cluster) : std::nullopt) {
    normalized += *whole;
    return;
  }
  while (!cluster.empty()) {
    const std::string_view character = cluster.substr(0, first_character(cluster).size);
    normalized += find(character).value_or(character);
    cluster.remove_prefix(character.size());
  }
}

}  // namespace trivet
