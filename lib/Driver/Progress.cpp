#include "Progress.h"

#include "rx/Support/Result.h"

#include <unistd.h>

#include <iostream>

namespace rx {

static void replaceLine(const std::string &text) {
  if (isatty(STDERR_FILENO))
    std::cerr << "\r\033[K" + text << std::flush;
}

Progress::Progress(std::string activity, size_t steps)
    : activity(std::move(activity)), steps(steps) {
  draw();
}

Progress::~Progress() { replaceLine(""); }

void Progress::finishStep() {
  std::scoped_lock lock(mutex);
  ++finished;
  draw();
}

void Progress::draw() const {
  replaceLine(steps > 1 ? toText(activity, " [", finished, "/", steps, "]") : activity + "...");
}

} // namespace rx
