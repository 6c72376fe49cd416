// The file that holds one entry of the prompt cache. docs/prompt-cache.md gives its format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "generation/prompt_cache/entry.h"

namespace trivet {

std::string entry_file_name(const EntryKey& key);
/// Empty if `entry_file_name` gives no such name.
std::optional<EntryKey> key_of_entry_file(const std::filesystem::path& path);
uint64_t entry_file_bytes(const CacheEntry& entry);

/// The file appears in `folder` whole or not at all, and then has this time.
void write_entry_file(const std::filesystem::path& folder, const CacheEntry& entry,
                      std::span<const std::byte> payload, std::filesystem::file_time_type time);
/// Whether it is what `write_entry_file` leaves behind when it is killed.
bool is_partial_entry_file(const std::filesystem::path& path);

/// Reads the header of the file that is named for `key`. Empty if it cannot be opened, or is not one of ours.
std::optional<CacheEntry> read_entry_header(const std::filesystem::path& path, const EntryKey& key);

enum class EntryRead : uint8_t { Whole, Missing, Damaged };
/// Fills `payload`, which has `entry.bytes`, and checks it.
EntryRead read_entry_payload(const std::filesystem::path& path, const CacheEntry& entry,
                             std::span<std::byte> payload);

}  // namespace trivet
