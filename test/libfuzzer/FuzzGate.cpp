// The input is a baseline and then, after a zero byte, the file to judge against it.
#include "Harness.h"
#include "rx/Driver/ProfileCommands.h"

using namespace rx;
using namespace rx::fuzz;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string_view text = textOf(data, size);
  size_t end = text.find('\0');
  GateCommand gate{.baseline = scratchFile("baseline.json", text.substr(0, end)),
                   .page = scratchPath("gate.md")};
  if (end != std::string_view::npos)
    gate.current = scratchFile("current.json", text.substr(end + 1));
  std::ostringstream out;
  if (!gate.run(out))
    return 0;
  ++acceptedCount;
  if (profile::recordTiming(gate.baseline, "MI300X", {"suite", "a"}, std::nullopt, 5))
    expectValue(profile::readTimings(gate.baseline));
  return 0;
}
