#include "rx/Tune/Supervisor.h"

#include "rx/Tune/Formats.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <iostream>
#include <list>
#include <thread>

namespace rx {
using namespace std::chrono_literals;

/// Time is counted in ticks that the supervisor has seen, so a suspended job does not expire.
constexpr auto kTick = 10ms;

struct Watch::Board {
  struct Text {
    std::array<char, 4096> characters;

    void set(std::string_view text) {
      characters[text.copy(characters.data(), characters.size() - 1)] = 0;
    }
    std::string get() const { return characters.data(); }
  };
  struct Slot {
    std::atomic<bool> isTaken;
    /// The tick at which the trial has hung, or 0.
    std::atomic<int64_t> deadline;
    Text trial;
  };

  std::atomic<int64_t> ticks;
  Slot run;
  std::array<Slot, 1024> builds;
  /// What the worker says as it exits.
  Outcome outcome;
  Text message;
};

namespace {

enum ExitCode : uint8_t { kDone = 0, kFailed = 64, kAbandoned = 65 };

[[noreturn]] void leave(ExitCode code) {
  std::cout.flush();
  _exit(code);
}

class Child {
public:
  Child(int index, const Worker &worker) : index(index), worker(worker) {}
  Child(const Child &) = delete;
  ~Child() { stop(); }

  Result<> start(const std::optional<Trial> &casualty) {
    void *memory = mmap(nullptr, sizeof(Watch::Board), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    // What a killed compiler leaves goes with this folder.
    llvm::SmallString<128> folder;
    if (std::error_code error = llvm::sys::fs::createUniqueDirectory("rocm-graph-worker", folder))
      return fail("cannot create a temporary folder: ", error.message(), "; set TMPDIR");
    temporaries = folder.str();
    std::cout.flush();
    pid_t supervisor = getpid();
    if (memory == MAP_FAILED || (pid = fork()) < 0)
      return fail("cannot start a worker: ", std::strerror(errno));
    board.reset(static_cast<Watch::Board *>(memory),
                [](void *mapped) { munmap(mapped, sizeof(Watch::Board)); });
    if (pid > 0)
      return {};
    setpgid(0, 0);
    setenv("TMPDIR", temporaries.c_str(), /*replace=*/1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
      leave(kFailed);
    work(casualty);
  }

  /// Whether the worker has returned.
  Result<bool> tick() {
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) == pid) {
      hasEnded = true;
      stop();
      return buryAfter(status);
    }
    int64_t now = ++board->ticks;
    auto hasExpired = [&](const Watch::Board::Slot &slot) {
      int64_t deadline = slot.deadline;
      return deadline != 0 && deadline < now;
    };
    if (hasExpired(board->run))
      return restart(board->run.trial.get(), Outcome::Hung, "it did not end in time");
    for (const Watch::Board::Slot &slot : board->builds)
      if (hasExpired(slot))
        return restart(slot.trial.get(), Outcome::Hung, "its build did not end in time");
    return false;
  }

private:
  [[noreturn]] void work(const std::optional<Trial> &casualty) {
    Watch watch(*board);
    Result<> done;
    // An exception would unwind into the supervisor's part of the stack.
    try {
      done = worker(index, watch, casualty);
    } catch (const std::exception &error) {
      done = fail("the tuner failed: ", error.what());
    }
    board->message.set(done ? "" : done.error());
    leave(done ? kDone : kFailed);
  }

  void stop() {
    if (pid > 0) {
      // Its group holds the compilers that it started.
      kill(-pid, SIGKILL);
      if (!std::exchange(hasEnded, false)) {
        kill(pid, SIGKILL);
        waitpid(pid, nullptr, 0);
      }
    }
    pid = 0;
    if (!temporaries.empty())
      (void)llvm::sys::fs::remove_directories(std::exchange(temporaries, {}));
  }

  Result<bool> buryAfter(int status) {
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (code == kDone)
      return true;
    if (code == kFailed)
      return fail(board->message.get());
    if (code == kAbandoned)
      return restart(board->run.trial.get(), board->outcome, board->message.get());
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    std::string cause = signal ? strsignal(signal) : toText("exit code ", code);
    bool isFromOutside = signal == SIGKILL || signal == SIGTERM || signal == SIGINT ||
                         signal == SIGHUP || signal == SIGPIPE;
    if (isFromOutside || board->run.deadline == 0)
      return fail("a worker died (", cause, "); tune again to resume");
    return restart(board->run.trial.get(), Outcome::Crashed, cause);
  }

  Result<bool> restart(const std::string &line, Outcome outcome, const std::string &cause) {
    stop();
    Trial trial = RX_TRY(parseTrial(line));
    if (trial.config.empty())
      return fail("the untuned ", trial.name, " failed: ", cause,
                  outcome == Outcome::Hung ? "; raise --timeout" : "");
    trial.outcome = outcome;
    if (outcome != Outcome::Hung)
      trial.timing = {};
    trial.detail = cause;
    trial.reward = rewardOf(trial, 0);
    trial.finished = microsecondsSince1970();
    RX_TRY(start(trial));
    return false;
  }

  int index;
  const Worker &worker;
  std::shared_ptr<Watch::Board> board;
  pid_t pid = 0;
  bool hasEnded = false;
  std::string temporaries;
};

} // namespace

std::shared_ptr<void> Watch::guard(const Trial &trial, Step step, double seconds) {
  Board::Slot *slot = &board.run;
  for (size_t i = 0; step == Step::Build; ++i)
    if (slot = &board.builds[i % board.builds.size()]; !slot->isTaken.exchange(true))
      break;
  Trial suspect = trial;
  suspect.timing = {1e6 * seconds};
  slot->trial.set(printTrial(suspect));
  slot->deadline = board.ticks + 1 + static_cast<int64_t>(seconds * (1s / kTick));
  return {slot, [](Board::Slot *held) {
            held->deadline = 0;
            held->isTaken = false;
          }};
}

void Watch::abandon(Outcome outcome, const std::string &cause) {
  board.outcome = outcome;
  board.message.set(cause);
  leave(kAbandoned);
}

Result<> supervise(int count, const Worker &worker) {
  std::list<Child> children;
  for (int index = 0; index < count; ++index)
    RX_TRY(children.emplace_back(index, worker).start(std::nullopt));
  while (!children.empty()) {
    std::this_thread::sleep_for(kTick);
    for (auto child = children.begin(); child != children.end();)
      child = RX_TRY(child->tick()) ? children.erase(child) : std::next(child);
  }
  return {};
}

} // namespace rx
