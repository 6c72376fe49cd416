#include "generation/prompt_cache/entry_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>
#include <random>
#include <type_traits>
#include <vector>

#include "base/os/private_files.h"
#include "engine/cache/fast_hash.h"
#include "engine/option_limits.h"

namespace trivet {
namespace {

constexpr std::array kEntryMagic{'T', 'R', 'I', 'V', 'E', 'T', 'P', 'C'};
constexpr uint32_t kEntryVersion = 1;
constexpr std::string_view kEntrySuffix = ".prompt";
constexpr std::string_view kPartialSuffix = ".partial";

/// The tokens follow it, then a hash of both, and then the payload.
struct EntryHeader {
  std::array<char, 8> magic = kEntryMagic;
  uint32_t version = kEntryVersion;
  uint32_t kind = 0;
  EntryKey parent{};
  int32_t start = 0;
  int32_t tokens = 0;
  uint64_t payload_bytes = 0;
  int32_t min_size = 0;
  uint32_t use = 0;
  Range window;
  FastHash payload_hash{};
};
static_assert(sizeof(EntryHeader) == 96 && std::has_unique_object_representations_v<EntryHeader>);
static_assert(std::endian::native == std::endian::little);

uint64_t bytes_before_payload(size_t tokens) {
  return sizeof(EntryHeader) + tokens * sizeof(Token) + sizeof(FastHash);
}

std::vector<std::byte> encode_header(const CacheEntry& entry, const FastHash& payload_hash) {
  const EntryHeader header{.kind = static_cast<uint32_t>(entry.kind),
                           .parent = entry.parent,
                           .start = entry.start,
                           .tokens = static_cast<int32_t>(entry.tokens.size()),
                           .payload_bytes = entry.bytes,
                           .min_size = entry.snapshot.min_size,
                           .use = static_cast<uint32_t>(entry.snapshot.use),
                           .window = entry.snapshot.window,
                           .payload_hash = payload_hash};
  std::vector<std::byte> bytes(bytes_before_payload(entry.tokens.size()));
  const size_t hashed = bytes.size() - sizeof(FastHash);
  std::memcpy(bytes.data(), &header, sizeof header);
  std::memcpy(&bytes[sizeof header], entry.tokens.data(), hashed - sizeof header);
  std::memcpy(&bytes[hashed], fast_hash(std::span(bytes).first(hashed)).data(), sizeof(FastHash));
  return bytes;
}

template <class Value>
bool read_exactly(std::ifstream& file, std::span<Value> out) {
  return file.read(reinterpret_cast<char*>(out.data()), static_cast<std::streamsize>(out.size_bytes()))
      .good();
}

/// A power cut may leave a file empty.
bool starts_with_magic(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::array<char, kEntryMagic.size()> start = kEntryMagic;
  file.read(start.data(), start.size());
  return file.is_open() && !file.bad() && start == kEntryMagic;
}

std::string hex_of(const EntryKey& key) { return fmt::format("{:02x}", fmt::join(key, "")); }

std::optional<EntryKey> key_before(std::string_view suffix, const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  EntryKey key{};
  if (name.size() < 2 * key.size()) return std::nullopt;
  for (size_t i = 0; i < key.size(); ++i)
    std::from_chars(name.data() + 2 * i, name.data() + 2 * i + 2, key[i], 16);
  return name.starts_with(hex_of(key)) && name.ends_with(suffix) ? std::optional(key) : std::nullopt;
}

/// Empty unless the header is whole, is of this version, and agrees with the file's size.
std::optional<CacheEntry> decode_header(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const auto size = static_cast<uint64_t>(file.tellg());
  file.seekg(0);
  EntryHeader header;
  if (!read_exactly(file, std::span(&header, 1)) || header.version != kEntryVersion || header.tokens < 1 ||
      header.tokens > kMaxContext || header.start < 0 || header.start > kMaxContext ||
      size < bytes_before_payload(header.tokens) ||
      size - bytes_before_payload(header.tokens) != header.payload_bytes)
    return std::nullopt;

  CacheEntry entry{.kind = static_cast<CacheEntry::Kind>(header.kind),
                   .parent = header.parent,
                   .start = header.start,
                   .tokens = std::vector<Token>(header.tokens),
                   .bytes = header.payload_bytes,
                   .snapshot = {header.start + header.tokens, header.min_size,
                                static_cast<SnapshotUse>(header.use), header.window}};
  read_exactly(file, std::span(entry.tokens));
  std::vector<std::byte> stored(bytes_before_payload(header.tokens));
  file.seekg(0);
  if (!read_exactly(file, std::span(stored)) || stored != encode_header(entry, header.payload_hash))
    return std::nullopt;
  entry.key = entry_key(entry.kind, entry.parent, entry.tokens);
  return entry;
}

}  // namespace

std::string entry_file_name(const EntryKey& key) { return hex_of(key).append(kEntrySuffix); }

std::optional<EntryKey> key_of_entry_file(const std::filesystem::path& path) {
  const std::optional<EntryKey> key = key_before(kEntrySuffix, path);
  return key && path.filename() == entry_file_name(*key) ? key : std::nullopt;
}

uint64_t entry_file_bytes(const CacheEntry& entry) {
  return bytes_before_payload(entry.tokens.size()) + entry.bytes;
}

void write_entry_file(const std::filesystem::path& folder, const CacheEntry& entry,
                      std::span<const std::byte> payload, std::filesystem::file_time_type time) {
  // Another server may be writing the same entry.
  const std::filesystem::path partial =
      folder / fmt::format("{}.{:08x}{}", hex_of(entry.key), std::random_device()(), kPartialSuffix);
  const Descriptor file = create_private_file(partial);
  // There is no fsync: the checksums reveal what a power cut leaves unwritten, and the entry is then a miss.
  try {
    file.write(encode_header(entry, fast_hash(payload)));
    file.write(payload);
    std::filesystem::last_write_time(partial, time);
    std::filesystem::rename(partial, folder / entry_file_name(entry.key));
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(partial, ignored);
    throw;
  }
}

bool is_partial_entry_file(const std::filesystem::path& path) {
  return key_before(kPartialSuffix, path) && starts_with_magic(path);
}

std::optional<CacheEntry> read_entry_header(const std::filesystem::path& path, const EntryKey& key) {
  if (!starts_with_magic(path)) return std::nullopt;
  std::optional<CacheEntry> entry = decode_header(path);
  return entry && entry->key == key ? std::move(entry) : CacheEntry{.key = key};
}

EntryRead read_entry_payload(const std::filesystem::path& path, const CacheEntry& entry,
                             std::span<std::byte> payload) {
  std::ifstream file(path, std::ios::binary);
  if (!file.is_open()) return EntryRead::Missing;
  std::vector<std::byte> header(bytes_before_payload(entry.tokens.size()));
  const bool is_whole = read_exactly(file, std::span(header)) && read_exactly(file, payload) &&
                        header == encode_header(entry, fast_hash(payload));
  return is_whole ? EntryRead::Whole : EntryRead::Damaged;
}

}  // namespace trivet
