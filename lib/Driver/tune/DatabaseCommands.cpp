#include "../Report.h"
#include "Book.h"
#include "rx/Tune/Formats.h"

namespace rx {
using Access = TuningDatabase::Access;

static Result<TuningDatabase> openNamed(const Path &option, Access access) {
  Path path = databasePath(option);
  if (path.empty())
    return fail("there is no tuning database; name one with --db");
  return TuningDatabase::open(path, access);
}

Result<> MergeCommand::run(std::ostream &out) const {
  // A source that cannot be read stops the merge before it changes anything.
  for (const Path &source : sources)
    RX_TRY(TuningDatabase::open(source, Access::Read));
  TuningDatabase into = RX_TRY(openNamed(database, Access::Write));
  for (const Path &source : sources) {
    TuningDatabase from = RX_TRY(TuningDatabase::open(source, Access::Read));
    int64_t added = RX_TRY(into.merge(from));
    out << source.string() << ": " << counted(added, "new trial") << '\n';
  }
  return {};
}

Result<> TrialsCommand::run(std::ostream &out) const {
  return RX_TRY(openNamed(database, Access::Read)).forEachTrial([&](const Trial &trial) {
    out << printTrial(trial) << '\n';
  });
}

} // namespace rx
