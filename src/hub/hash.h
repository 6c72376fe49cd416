#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/log.h"

namespace trivet::hub {

inline constexpr size_t kSha1Digits = 40;
inline constexpr size_t kSha256Digits = 64;

/// Whether `text` is this many lower-case hexadecimal digits, and so is safe as a file's name.
inline bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// `hash` is hexadecimal, and its length tells a SHA-256 from the SHA-1 that Git gives a blob.
bool has_hash(const std::filesystem::path& path, std::string_view hash, const Progress& progress);

/// In hexadecimal.
std::string sha256(std::string_view text);

}  // namespace trivet::hub
