// The most that an input may ask for. docs/limits.md lists these for users.
#pragma once

#include <cstdint>

namespace rx {

// Models.

inline constexpr int64_t kMaxRank = 32, kMaxElements = int64_t{1} << 40;
/// A view that is never stored may be far larger than a tensor.
inline constexpr int64_t kMaxViewElements = int64_t{1} << 60;
/// With each call of a function replaced by its body.
inline constexpr int64_t kMaxNodes = 1'000'000;
/// Of functions, branches and loops.
inline constexpr int64_t kMaxGraphNesting = 32;
/// The nodes that importing visits and the primitives that it makes, in all trips of all loops.
inline constexpr int64_t kBaseImportSteps = 300'000, kImportStepsPerNode = 100,
                         kMaxImportSteps = 10'000'000;
/// For a loop that cannot run any other way.
inline constexpr int64_t kMaxUnrolledTrips = 1024, kMaxUnrolledOps = 100'000;
/// The elements that computing shapes may touch. A value that needs only a few does not count.
inline constexpr int64_t kMaxFoldedElements = 1 << 24, kFewFoldedElements = 1 << 16;
/// Of a sequence, and of a list of sizes or axes.
inline constexpr int64_t kMaxListLength = 1 << 16;
/// Over all of a model's sequences, as each insertion makes a new one.
inline constexpr int64_t kMaxSequenceElements = 1 << 24;
inline constexpr int64_t kMaxSequenceInputLength = 4096;
/// Each may become a kernel of its own.
inline constexpr int64_t kMaxConcatSources = 2048;
/// Keeps the product of two attributes, or of one and an extent, inside 64 bits.
inline constexpr int64_t kMaxWindowAttribute = 1 << 22;
/// The importer computes a table for each of these.
inline constexpr int64_t kMaxFourierLength = 1 << 22, kMaxResizeTable = 1 << 24;
/// These cost a few kernels for every row, and for every 64 tokens.
inline constexpr int64_t kMaxDeterminantRows = 64, kMaxLinearAttentionTokens = 16384;

// JSON.

/// A package's plan takes two levels for each of its own.
inline constexpr int64_t kMaxJsonNesting = 160;
/// In one object of a file that is read whole.
inline constexpr int64_t kMaxJsonKeys = 4096;

// Traces.

/// Of one event, row or string.
inline constexpr int64_t kMaxTraceItemBytes = 16 << 20;
/// What a gzipped trace may unpack to.
inline constexpr int64_t kBaseUnpackedBytes = 16 << 20, kUnpackedBytesPerByte = 256;
/// The instructions that SQLite may spend on a database's views.
inline constexpr int64_t kBaseQuerySteps = 4'000'000, kQueryStepsPerByte = 16;

} // namespace rx
