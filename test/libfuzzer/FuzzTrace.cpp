// The input is a trace in any format, gzipped or not.
#include "Driver/analyze/Reports.h"
#include "Harness.h"

using namespace rx;
using namespace rx::fuzz;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Path path = scratchFile("trace", textOf(data, size));
  Result<profile::Profile> profile = profile::readTrace(path);
  if (!profile)
    return 0;
  ++acceptedCount;
  profile::Analysis analysis = profile::analyze(std::move(*profile), nullptr);
  std::ostringstream out;
  printAnalysis(out, analysis, 3);
  out << bottlenecksJson(analysis, path) << summaryJson(analysis, path)
      << analysisPage(analysis, path);
  return 0;
}
