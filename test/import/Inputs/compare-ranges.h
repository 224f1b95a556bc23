#pragma once

#include "llvm/ADT/StringRef.h"

namespace rx {

/// Runs a model that is imported with ranges at several sizes, beside its import at each of them.
/// `line` is a path and `NAME=A..B` for each dimension, with tabs between them. The verdict starts
/// with one of these words:
///
/// - `equal`, then how many sizes gave equal outputs, and after `lenient` how many ran although the
///   exact import or its run did not;
/// - `refused`, if the ranges were;
/// - `failed`, if a run failed at sizes that are valid;
/// - `wrong`.
std::string compareRanges(llvm::StringRef line);

} // namespace rx
