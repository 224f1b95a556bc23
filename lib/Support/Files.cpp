#include "rx/Support/Files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <random>

namespace rx {
namespace fs = std::filesystem;

static std::string lastSystemError() { return std::generic_category().message(errno); }

static Result<Bytes> mapOpenFile(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0)
    return fail(lastSystemError());
  if (!S_ISREG(status.st_mode))
    return fail("it is not a regular file");
  auto size = static_cast<size_t>(status.st_size);
  if (size == 0)
    return Bytes{};
  void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED)
    return fail(lastSystemError());
  return Bytes{{static_cast<const char *>(start), size},
               std::shared_ptr<void>(start, [size](void *mapped) { munmap(mapped, size); })};
}

Result<Bytes> mapFile(const Path &path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  Result<Bytes> bytes = descriptor < 0 ? fail(lastSystemError()) : mapOpenFile(descriptor);
  if (descriptor >= 0)
    close(descriptor);
  if (!bytes)
    return fail("cannot read '", path.string(), "': ", bytes.error(), "; check the path");
  return bytes;
}

Result<> createFolder(const Path &path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    return fail("cannot create the folder '", path.string(), "': ", error.message(),
                "; choose another path");
  return {};
}

static auto cannotWrite(const Path &path, const std::string &cause) {
  return fail("cannot write '", path.string(), "': ", cause, "; choose another path");
}

StagedFiles::~StagedFiles() {
  for (const File &file : files)
    unlink(file.temporary.c_str());
}

Result<> StagedFiles::add(const Path &path, std::span<const std::string_view> pieces) {
  // Renaming over a device or a link, such as /dev/null or /dev/stdout, would replace it.
  struct stat earlier{};
  bool replaces = lstat(path.c_str(), &earlier) == 0;
  if (replaces && !S_ISREG(earlier.st_mode))
    return cannotWrite(path, S_ISLNK(earlier.st_mode) ? "it is a link, not a regular file"
                                                      : "it exists and is not a regular file");

  Path temporary =
      path.parent_path() / toText(".rocm-graph-", getpid(), "-", std::random_device()());
  FILE *file = std::fopen(temporary.c_str(), "wbxe");
  if (!file)
    return cannotWrite(path, lastSystemError());
  files.push_back({temporary, path});
  // A private file stays private. Some file systems have no modes to set.
  if (replaces)
    fchmod(fileno(file), earlier.st_mode & ACCESSPERMS);
  bool written = true;
  for (std::string_view piece : pieces)
    if (written && !piece.empty())
      written = std::fwrite(piece.data(), piece.size(), 1, file) == 1;
  // Or else a power cut could leave neither version.
  if (written && replaces)
    written = std::fflush(file) == 0 && fdatasync(fileno(file)) == 0;
  if (std::fclose(file) != 0 || !written)
    return cannotWrite(path, lastSystemError());
  return {};
}

namespace {

struct Renaming {
  const Path &from, &to;
  /// A second name for the file that is replaced.
  Path backup;
  bool replaces = false;
};

/// Makes all the renamings or none. Returns 0 or an `errno`, and calls only what may follow a fork.
int renameAll(std::span<Renaming> all) {
  int error = 0;
  size_t done = 0;
  for (; done < all.size(); ++done) {
    auto &[from, to, backup, replaces] = all[done];
    // Where there are no hard links, it goes on without a way back.
    int linkError = link(to.c_str(), backup.c_str()) == 0 ? 0 : errno;
    replaces = linkError != ENOENT;
    if (linkError == ENOSPC || linkError == EDQUOT || std::rename(from.c_str(), to.c_str()) != 0) {
      error = errno;
      break;
    }
  }
  while (error != 0 && done-- > 0)
    if (all[done].replaces)
      std::rename(all[done].backup.c_str(), all[done].to.c_str());
    else
      unlink(all[done].to.c_str());
  for (const Renaming &renaming : all)
    unlink(renaming.backup.c_str());
  return error;
}

/// The same in a process of its own, which finishes even if this one or its group is killed.
int renameAllApart(std::span<Renaming> all) {
  sigset_t every, before;
  sigfillset(&every);
  pthread_sigmask(SIG_BLOCK, &every, &before);
  pid_t child = fork();
  if (child == 0) {
    setsid();
    _exit(renameAll(all));
  }
  int status = 0;
  bool hasEnded = child > 0 && waitpid(child, &status, 0) == child;
  int error = !hasEnded ? errno : (WIFEXITED(status) ? WEXITSTATUS(status) : EINTR);
  // With SIGCHLD ignored there is no status, but the last file tells.
  if (error == ECHILD)
    error = access(all.back().from.c_str(), F_OK) == 0 ? EIO : 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

} // namespace

Result<> StagedFiles::commit() {
  if (files.size() > 1) {
    std::vector<Renaming> all;
    for (const File &file : files)
      all.push_back({file.temporary, file.destination, Path(file.temporary) += "-earlier"});
    if (int error = renameAllApart(all))
      return fail("cannot write '", files.front().destination.string(), "' and the files that go ",
                  "with it: ", std::generic_category().message(error), "; choose another path");
  } else if (!files.empty() &&
             std::rename(files[0].temporary.c_str(), files[0].destination.c_str()) != 0) {
    return cannotWrite(files[0].destination, lastSystemError());
  }
  files.clear();
  return {};
}

} // namespace rx
