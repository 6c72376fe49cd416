#include "engine/cache/fast_hash.h"

#include <xxhash.h>

#include <bit>

namespace trivet {

FastHash fast_hash(std::span<const std::byte> bytes) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
  return std::bit_cast<FastHash>(hash);
}

}  // namespace trivet
