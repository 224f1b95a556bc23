#pragma once

#include <mutex>
#include <string>

namespace rx {

/// One line on standard error that says what is under way, and is erased at the end. It prints
/// nothing unless that is a terminal, or while an earlier one lives.
class Progress {
public:
  explicit Progress(std::string activity, size_t steps = 0);
  ~Progress();

  /// Any thread may call it.
  void finishStep();

private:
  void draw() const;

  std::string activity;
  size_t steps, finished = 0;
  bool isShown;
  std::mutex mutex;
};

} // namespace rx
