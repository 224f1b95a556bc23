#pragma once

#include "rx/Runtime/Package.h"

namespace rx {

/// "1.5 MB", with decimal prefixes.
std::string withUnit(double value, std::string_view unit);

/// "1 kernel", "2 kernels".
std::string counted(size_t count, std::string_view noun);

/// Control characters become '?', so that a name from a file cannot steer a terminal.
std::string printable(std::string_view text);

/// Prints indented rows in aligned columns.
void printTable(std::ostream &out, const std::vector<std::vector<std::string>> &rows);

/// To one decimal place.
std::string decimal(double value);

/// A table of what tuning chose, and gained.
void printChoices(std::ostream &out, std::span<const TunedChoice> choices);

/// "batch=3, sequence=17".
std::string describe(const std::map<std::string, int64_t> &sizes);

/// "batch=1, sequence=2..16": the inputs' dimensions in that bucket.
std::string describe(const Package &package, const Bucket &bucket);

int64_t arenaBytesOf(const Package &package, const Bucket &bucket);

/// One line: the kernels, the rewrites and the memory of a program.
std::string summarize(const Package &package, const Program &program);

/// A line that says what to do instead, if emulating one run takes minutes. Otherwise empty.
std::string warnOfLongEmulation(const Plan &plan);

} // namespace rx
