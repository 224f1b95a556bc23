// Trials and records as JSON. docs/tuning.md describes both.
#pragma once

#include "rx/Support/Files.h"
#include "rx/Tune/Trial.h"

namespace rx {

/// One line, without its end.
std::string printTrial(const Trial &trial);
Result<Trial> parseTrial(std::string_view line);

Result<> writeConfigFile(const Path &path, std::span<const Record> records);
Result<std::vector<Record>> readConfigFile(const Path &path);

} // namespace rx
