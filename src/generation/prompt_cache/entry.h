// The unit that the prompt cache stores. A sequence is cut into blocks of tokens, and each block's entry
// names the one before it. So sequences with a common prefix share its entries, and all entries form trees.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "engine/cache/snapshot_store.h"
#include "text/token.h"

namespace trivet {

/// A SHA-256 that covers the model, the scope and every token up to an entry's end.
using EntryKey = std::array<uint8_t, 32>;

struct CacheEntry {
  enum class Kind : uint8_t {
    Unusable,  ///< a file that is damaged or of another version, and only takes room
    Pages,     ///< of one block, or of the start of one
    Snapshot,  ///< at the end of the tokens
  };

  Kind kind = Kind::Unusable;
  EntryKey key{};
  /// The key of the whole block before `start`, or the root's.
  EntryKey parent{};
  /// The position of the first of `tokens`.
  int start = 0;
  std::vector<Token> tokens;
  /// The size of what the engine exported.
  uint64_t bytes = 0;
  SnapshotShape snapshot;

  int end() const { return start + static_cast<int>(tokens.size()); }
};

/// The parent of the first entries of all sequences with this scope, on engines with this identity.
EntryKey root_key(std::string_view identity, std::string_view scope);

EntryKey entry_key(CacheEntry::Kind kind, const EntryKey& parent, std::span<const Token> tokens);

}  // namespace trivet
