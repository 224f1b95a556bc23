// One reader for each format. They add to a timeline, and their errors do not name the file.
#pragma once

#include "JsonStream.h"
#include "Timeline.h"

namespace rx::profile {

/// Which profiler wrote a JSON file shows only as it is parsed, so each gets its part of one pass.
class JsonReader {
public:
  virtual ~JsonReader() = default;
  virtual std::vector<JsonRoute> routes() = 0;
  /// Whether the file was of this kind.
  virtual bool finish() = 0;
};

std::unique_ptr<JsonReader> createKinetoReader(Timeline &timeline);
std::unique_ptr<JsonReader> createRocprofJsonReader(Timeline &timeline);

/// The delimiter, if `head` is the start of rocprofv3's table of kernels.
std::optional<char> delimiterOfKernelTable(std::string_view head);
Result<> readRocprofCsv(InputFile &file, char delimiter, Timeline &timeline);

Result<> readRocprofDatabase(const Path &path, Timeline &timeline);

} // namespace rx::profile
