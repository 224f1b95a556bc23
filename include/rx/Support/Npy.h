#pragma once

#include "rx/Support/Files.h"
#include "rx/Support/HostTensor.h"

namespace rx {

/// Reads NumPy's format, versions 1 to 3, in either byte order and either axis order. Data that
/// is already little-endian and row-major is not copied. A two-byte void type is bfloat16.
/// An element of a narrow format is a record of one byte, whose field has the format's name.
Result<HostTensor> parseNpy(const Bytes &file);
Result<HostTensor> readNpy(const Path &path);

Result<> writeNpy(StagedFiles &files, const Path &path, const HostTensor &tensor);

} // namespace rx
