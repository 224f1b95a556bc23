#include "Readers.h"

namespace rx::profile {

static Result<> readJson(InputFile &file, Timeline &timeline) {
  std::unique_ptr<JsonReader> readers[] = {createKinetoReader(timeline),
                                           createRocprofJsonReader(timeline)};
  std::vector<JsonRoute> routes;
  for (const auto &reader : readers)
    std::ranges::move(reader->routes(), std::back_inserter(routes));
  RX_TRY(streamJson(file, routes));
  for (const auto &reader : readers)
    if (reader->finish())
      return {};
  return fail("it has no GPU events, nor any other under \"traceEvents\" or "
              "\"rocprofiler-sdk-tool\"; give what torch.profiler or rocprofv3 wrote");
}

static Result<> readAnyFormat(const Path &path, InputFile &file, Timeline &timeline) {
  std::string_view head = file.window();
  size_t first = head.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos)
    return fail("it is empty; let the profiler finish writing, or copy it again");
  if (head.starts_with("SQLite format 3"))
    return file.isGzipped() ? fail("it is a gzipped database; unpack it first")
                            : readRocprofDatabase(path, timeline);
  if (head[first] == '{' || head[first] == '[')
    return readJson(file, timeline);
  if (std::optional<char> delimiter = delimiterOfKernelTable(head))
    return readRocprofCsv(file, *delimiter, timeline);
  return fail("it is no trace, model or package; give torch.profiler's JSON, or rocprofv3's "
              "kernel_trace.csv, results.json or results.db, with any text in UTF-8");
}

static Result<Profile> readProfile(const Path &path) {
  InputFile file = RX_TRY(InputFile::open(path));
  Timeline timeline;
  Result<> read = readAnyFormat(path, file, timeline);
  // Damage to the file is the cause of whatever a reader then found.
  RX_TRY(file.status());
  RX_TRY(read);
  return timeline.finish();
}

Result<Profile> readTrace(const Path &path) {
  Result<Profile> profile = readProfile(path);
  if (!profile)
    return fail("cannot analyze '", path.string(), "': ", profile.error());
  return profile;
}

} // namespace rx::profile
