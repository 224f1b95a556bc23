#include "Progress.h"

#include "rx/Support/Result.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>

namespace rx {

static std::atomic<bool> lineIsTaken;

static void replaceLine(const std::string &text) {
  // std::cerr lets no escape sequence through.
  if (isatty(STDERR_FILENO))
    std::fputs(("\r\033[K" + text).c_str(), stderr);
}

Progress::Progress(std::string activity, size_t steps)
    : activity(std::move(activity)), steps(steps), isShown(!lineIsTaken.exchange(true)) {
  draw();
}

Progress::~Progress() {
  if (!isShown)
    return;
  replaceLine("");
  lineIsTaken = false;
}

void Progress::finishStep() {
  std::scoped_lock lock(mutex);
  ++finished;
  draw();
}

void Progress::draw() const {
  if (!isShown)
    return;
  if (steps > 1)
    replaceLine(toText(activity, " [", finished, "/", steps, "]"));
  else
    replaceLine(steps == 0 && finished > 0 ? toText(activity, " [", finished, "]")
                                           : activity + "...");
}

} // namespace rx
