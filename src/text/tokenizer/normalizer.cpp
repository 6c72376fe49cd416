#include "text/tokenizer/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/ascii.h"
#include "files/vocabulary/keys.h"
#include "text/strings/utf8.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using Codes = std::vector<int32_t>;

/// The lead byte of U+0300. NFC changes no text below that.
constexpr uint8_t kFirstMarkByte = 0xCC;
/// Composes with nothing, but utf8proc 2.8 drops it after a syllable.
constexpr int32_t kHangulOYae = 0x11A7;

int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

Codes decompose(std::string_view text) {
  Codes codes;
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    std::array<int32_t, 4> parts{};  // No canonical decomposition is longer.
    const auto count = utf8proc_decompose_char(static_cast<int32_t>(character.code), parts.data(),
                                               parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
    text.remove_prefix(character.size);
  }
  return codes;
}

void order_marks(Codes& codes) {
  const auto is_mark = [](int32_t code) { return combining_class(code) != 0; };
  for (auto end = codes.begin(); end != codes.end();) {
    const auto start = std::find_if(end, codes.end(), is_mark);
    end = std::find_if_not(start, codes.end(), is_mark);
    std::stable_sort(start, end,
                     [](int32_t a, int32_t b) { return combining_class(a) < combining_class(b); });
  }
}

std::string compose(Codes& codes) {
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  std::string text;
  for (auto start = codes.begin(); start != codes.end();) {
    const auto end = std::find(start + 1, codes.end(), kHangulOYae);
    const auto count = utf8proc_normalize_utf32(&*start, end - start, kOptions);
    std::for_each_n(start, count, [&](int32_t code) { append_utf8(static_cast<char32_t>(code), text); });
    start = end;
  }
  return text;
}

/// Each character on its own, as Hugging Face's normalizer does it: a final sigma is not special.
std::string to_lowercase(std::string_view text) {
  std::string result;
  constexpr char32_t kDottedCapitalI = 0x130;
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    append_utf8(static_cast<char32_t>(utf8proc_tolower(static_cast<int32_t>(character.code))), result);
    if (character.code == kDottedCapitalI) result += "\u0307";
    text.remove_prefix(character.size);
  }
  return result;
}

std::string without_accents(std::string_view text) {
  std::string result;
  for (const int32_t code : decompose(text)) {
    if (utf8proc_category(code) != UTF8PROC_CATEGORY_MN) append_utf8(static_cast<char32_t>(code), result);
  }
  return result;
}

/// utf8proc_NFC orders marks in quadratic time, so its steps are called one by one around a real sort.
std::string to_nfc(std::string_view text) {
  if (std::ranges::all_of(text, [](uint8_t byte) { return byte < kFirstMarkByte; })) return std::string(text);
  Codes codes = decompose(text);
  order_marks(codes);
  return compose(codes);
}

/// Decomposed text takes four bytes a character, so it is normalized in chunks. A chunk ends before a
/// character that joins nothing to its left: an ASCII one, or a Han ideograph from U+5000 to U+9FFF.
std::string_view first_chunk(std::string_view text) {
  constexpr size_t kChunkBytes = 4096;
  const auto stands_apart = [](uint8_t byte) { return byte < 0x80 || (byte >= 0xE5 && byte <= 0xE9); };
  const std::string_view rest = text.substr(std::min(kChunkBytes, text.size()));
  return {text.begin(), std::find_if(rest.begin(), rest.end(), stands_apart)};
}

}  // namespace

Normalizer::Normalizer(const Metadata& metadata, bool usually_nfc)
    : nfc_(metadata.get_or(keys::kNfc, metadata.get_or(keys::kNormalizerNfc, usually_nfc))),
      lowercase_(metadata.get_or(keys::kLowercase, false)),
      strip_accents_(metadata.get_or(keys::kStripAccents, false)) {}

std::string_view Normalizer::apply(std::string_view text, std::string& buffer) const {
  if (!nfc_ && !lowercase_ && !strip_accents_) return text;
  buffer.clear();
  buffer.reserve(text.size());
  while (!text.empty()) {
    std::string_view valid = text.substr(0, valid_utf8_prefix(text));
    if (valid.empty()) buffer += text.front();
    text.remove_prefix(std::max<size_t>(valid.size(), 1));
    while (!valid.empty()) {
      const std::string_view chunk = first_chunk(valid);
      append_normalized(chunk, buffer);
      valid.remove_prefix(chunk.size());
    }
  }
  return buffer;
}

void Normalizer::append_normalized(std::string_view valid_text, std::string& result) const {
  if (std::ranges::all_of(valid_text, [](uint8_t byte) { return byte < 0x80; })) {
    result += lowercase_ ? ascii_lower(valid_text) : valid_text;
    return;
  }
  std::string text(valid_text);
  if (lowercase_) text = to_lowercase(text);
  if (strip_accents_) text = without_accents(text);
  result += nfc_ ? to_nfc(text) : text;
}

}  // namespace trivet
