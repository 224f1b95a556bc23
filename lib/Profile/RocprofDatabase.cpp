// rocprofv3's rocpd database. Its tables have a suffix for each run, so only views are read, and
// only columns that every version of the schema has.
#include "Readers.h"
#include "rx/Support/Limits.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <sqlite3.h>

namespace rx::profile {

static bool has(SQLite::Database &database, const char *view) {
  SQLite::Statement query(database, "SELECT 1 FROM sqlite_master WHERE name = ?");
  query.bind(1, view);
  return query.executeStep();
}

static Result<> readEvents(SQLite::Database &database, const char *view, bool areTransfers,
                           Timeline &timeline) {
  SQLite::Statement rows(database, toText("SELECT name, start, `end` FROM ", view));
  while (rows.executeStep()) {
    SQLite::Column start = rows.getColumn(1), end = rows.getColumn(2);
    if (!start.isInteger() || !end.isInteger())
      return fail("a row of '", view, "' lacks a whole number for its start or its end");
    RX_TRY(timeline.addNanoseconds(rows.getColumn(0).getText("unnamed"), areTransfers,
                                   start.getInt64(), end.getInt64()));
  }
  return {};
}

/// A view is a program, which may never end.
static void limitQueries(SQLite::Database &database, int64_t &stepsLeft) {
  static constexpr int kStepsPerCheck = 1000;
  stepsLeft = kBaseQuerySteps + kQueryStepsPerByte *
                                    database.execAndGet("PRAGMA page_count").getInt64() *
                                    database.execAndGet("PRAGMA page_size").getInt64();
  auto isSpent = [](void *left) -> int {
    return (*static_cast<int64_t *>(left) -= kStepsPerCheck) < 0;
  };
  sqlite3_progress_handler(database.getHandle(), kStepsPerCheck, isSpent, &stepsLeft);
  sqlite3_limit(database.getHandle(), SQLITE_LIMIT_LENGTH, kMaxTraceItemBytes);
}

Result<> readRocprofDatabase(const Path &path, Timeline &timeline) try {
  timeline.profile.source = Source::Rocprof;
  int64_t stepsLeft = 0;
  SQLite::Database database(path.string(), SQLite::OPEN_READONLY);
  limitQueries(database, stepsLeft);
  if (!has(database, "kernels"))
    return fail("it is a database with no view 'kernels'; give the results.db of rocprofv3");
  RX_TRY(readEvents(database, "kernels", false, timeline));
  if (has(database, "memory_copies"))
    RX_TRY(readEvents(database, "memory_copies", true, timeline));
  if (has(database, "rocpd_info_agent")) {
    SQLite::Statement agents(database,
                             "SELECT product_name FROM rocpd_info_agent WHERE type = 'GPU'");
    while (agents.executeStep())
      timeline.profile.devices.insert(agents.getColumn(0).getString());
  }
  return {};
} catch (const SQLite::Exception &error) {
  if (error.getErrorCode() == SQLITE_INTERRUPT)
    return fail("its views are past the limit of ", kQueryStepsPerByte,
                " steps for each byte of the file; give rocprofv3's CSV instead");
  if (error.getErrorCode() == SQLITE_TOOBIG)
    return fail("a row is past the limit of ", kMaxTraceItemBytes >> 20, " MiB");
  return fail("the database is cut short, damaged or not rocprofv3's: ", error.what());
}

} // namespace rx::profile
