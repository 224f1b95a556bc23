#include "rx/Support/Bytes.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <iomanip>
#include <sstream>

namespace rx {

static XXH128_hash_t hashPieces(std::span<const std::string_view> pieces) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (std::string_view piece : pieces)
    if (!piece.empty())
      XXH3_128bits_update(&state, piece.data(), piece.size());
  return XXH3_128bits_digest(&state);
}

uint64_t checksumOf(std::span<const std::string_view> pieces) { return hashPieces(pieces).low64; }

std::string digestOf(std::span<const std::string_view> pieces) {
  XXH128_hash_t hash = hashPieces(pieces);
  std::ostringstream digits;
  digits << std::hex << std::setfill('0') << std::setw(16) << hash.high64 << std::setw(16)
         << hash.low64;
  return digits.str();
}

} // namespace rx
