#include "generation/prompt_cache/entry.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <string>

#include "base/fail.h"

namespace trivet {
namespace {

EntryKey sha256_of(std::string_view bytes) {
  EntryKey key{};
  if (EVP_Digest(bytes.data(), bytes.size(), key.data(), nullptr, EVP_sha256(), nullptr) != 1)
    fail("OpenSSL could not compute a hash");
  return key;
}

}  // namespace

EntryKey root_key(std::string_view identity, std::string_view scope) {
  return sha256_of(fmt::format("{} {}{}", identity.size(), identity, scope));
}

EntryKey entry_key(CacheEntry::Kind kind, const EntryKey& parent, std::span<const Token> tokens) {
  std::string bytes(1, static_cast<char>(kind));
  bytes.append(parent.begin(), parent.end());
  bytes.append(reinterpret_cast<const char*>(tokens.data()), tokens.size_bytes());
  return sha256_of(bytes);
}

}  // namespace trivet
