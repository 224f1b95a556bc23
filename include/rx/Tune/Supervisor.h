// Trials run in a child process, so that one that crashes or hangs costs only itself.
#pragma once

#include "rx/Support/Result.h"
#include "rx/Tune/Trial.h"

#include <memory>
#include <optional>

namespace rx {

/// A worker's side of the memory that it shares with its supervisor.
class Watch {
public:
  enum class Step : uint8_t { Build, Run };
  struct Board;

  explicit Watch(Board &board) : board(board) {}

  /// While the result lives, `trial` is at fault if `seconds` pass, or if the process dies during
  /// a `Run`. Any thread may call it.
  [[nodiscard]] std::shared_ptr<void> guard(const Trial &trial, Step step, double seconds);

  /// Ends the worker, since its GPU can no longer be trusted. The trial that runs is at fault.
  [[noreturn]] void abandon(Outcome outcome, const std::string &cause);

private:
  Board &board;
};

/// `casualty` is the trial that ended the worker's last process, for it to record.
using Worker = std::function<Result<>(int index, Watch &, const std::optional<Trial> &casualty)>;

/// Runs `count` workers side by side, each in a fork of this process, until all have returned.
/// They end with this process. Fails if one does, or if it dies with no trial at fault.
Result<> supervise(int count, const Worker &worker);

} // namespace rx
