// Messages for model files that cannot be read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace trivet {

[[noreturn]] void fail_damaged(const std::filesystem::path& path, std::string_view fault);
[[noreturn]] void fail_truncated(const std::filesystem::path& path, uint64_t size, std::string_view lost);

/// Throws, saying what the file is, if it is a web page, a Git LFS pointer or another common wrong download.
void reject_wrong_file_kind(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace trivet
