// The input is a tuning database, a file for --config, or an exported trial.
#include "Harness.h"
#include "rx/Tune/Database.h"
#include "rx/Tune/Formats.h"

#include <array>

using namespace rx;
using namespace rx::fuzz;
using Access = TuningDatabase::Access;

static void useDatabase(const Path &path) {
  Result<TuningDatabase> database = TuningDatabase::open(path, Access::Write);
  if (!database)
    return;
  TuningKey key;
  acceptedCount += database
                       ->forEachTrial([&](const Trial &trial) {
                         key = trial.key;
                         printTrial(trial);
                       })
                       .has_value();
  (void)database->trialsOf(key);
  if (Result<std::optional<Record>> record = database->recordOf(key); record && *record)
    (void)database->nearestConfigs(key.target, (*record)->family, std::array<int64_t, 2>{8, 64}, 2);
  (void)database->add({.key = key});
  (void)database->put({.key = key});
  (void)database->merge(*database);
}

/// A time that was read as the largest integer is written as a real just past the limit.
template <class T>
static void expectReadable(const Result<T> &copy) {
  expect(copy || copy.error().find("limit of 64 bits") != std::string::npos, "a copy can be read");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string_view text = textOf(data, size);
  if (text.starts_with("SQLite")) {
    useDatabase(scratchFile("tuning.db", text));
    return 0;
  }
  if (Result<Trial> trial = parseTrial(text)) {
    ++acceptedCount;
    expectReadable(parseTrial(printTrial(*trial)));
  }
  Path path = scratchFile("config.json", text);
  if (Result<std::vector<Record>> records = readConfigFile(path)) {
    ++acceptedCount;
    expectValue(writeConfigFile(path, *records));
    expectReadable(readConfigFile(path));
  }
  return 0;
}
