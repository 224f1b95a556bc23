#include "rx/Support/Process.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace rx {
namespace {

/// Catches a program's output. Unlike a pipe, it never fills.
struct MemoryFile {
  MemoryFile() = default;
  MemoryFile(const MemoryFile &) = delete;
  ~MemoryFile() { close(descriptor); }

  std::string contents() const {
    std::string text(std::max<off_t>(lseek(descriptor, 0, SEEK_END), 0), 0);
    text.resize(std::max<ssize_t>(pread(descriptor, text.data(), text.size(), 0), 0));
    return text;
  }

  int descriptor = memfd_create("rocm-graph", MFD_CLOEXEC);
};

} // namespace

Result<std::string> outputOf(std::vector<std::string> command) {
  std::vector<char *> words;
  for (std::string &word : command)
    words.push_back(word.data());
  words.push_back(nullptr);

  MemoryFile output, errors;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor, STDERR_FILENO);
  pid_t child = 0;
  int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    return fail("cannot start '", command[0], "': ", std::generic_category().message(error),
                "; install it, or give its path");
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0)
    return output.contents();
  std::string message = errors.contents();
  if (message.ends_with('\n'))
    message.pop_back();
  return fail(message.empty() ? toText("'", command[0], "' failed without a message") : message);
}

} // namespace rx
