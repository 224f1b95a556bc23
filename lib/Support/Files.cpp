#include "rx/Support/Files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
  // Renaming over a device such as /dev/null would replace it.
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored))
    return cannotWrite(path, "it exists and is not a regular file");

  Path temporary =
      path.parent_path() / toText(".rocm-graph-", getpid(), "-", std::random_device()());
  FILE *file = std::fopen(temporary.c_str(), "wbxe");
  if (!file)
    return cannotWrite(path, lastSystemError());
  files.push_back({temporary, path});
  bool written = true;
  for (std::string_view piece : pieces)
    if (written && !piece.empty())
      written = std::fwrite(piece.data(), piece.size(), 1, file) == 1;
  if (std::fclose(file) != 0 || !written)
    return cannotWrite(path, lastSystemError());
  return {};
}

Result<> StagedFiles::commit() {
  for (const File &file : files)
    if (std::rename(file.temporary.c_str(), file.destination.c_str()) != 0)
      return cannotWrite(file.destination, lastSystemError());
  files.clear();
  return {};
}

} // namespace rx
