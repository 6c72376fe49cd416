#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

#include "base/log.h"

namespace trivet::hub {

inline constexpr size_t kSha1Digits = 40;
inline constexpr size_t kSha256Digits = 64;

/// `hash` is hexadecimal, and its length tells a SHA-256 from the SHA-1 that Git gives a blob.
bool has_hash(const std::filesystem::path& path, std::string_view hash, const Progress& progress);

}  // namespace trivet::hub
