#include "InputFile.h"

#include "rx/Support/Limits.h"

namespace rx::profile {

constexpr unsigned kWindowBytes = 1 << 18;

InputFile::InputFile(gzFile file)
    : file(file, gzclose), buffer(kWindowBytes + 1), next(buffer.data()), end(next) {
  gzbuffer(file, kWindowBytes / 2);
  nextWindow();
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (window().starts_with(kByteOrderMark))
    next += kByteOrderMark.size();
}

Result<InputFile> InputFile::open(const Path &path) {
  gzFile file = gzopen(path.c_str(), "rbe");
  if (!file)
    return fail(std::generic_category().message(errno), "; check the path");
  return InputFile(file);
}

Result<> InputFile::checkLimits() const {
  if (passed - itemStart > kMaxTraceItemBytes + kWindowBytes)
    return fail("an event or a row is past the limit of ", kMaxTraceItemBytes >> 20, " MiB");
  if (isGzipped() && passed > kBaseUnpackedBytes + kUnpackedBytesPerByte * gzoffset(file.get()))
    return fail("it unpacks past the limit of ", kUnpackedBytesPerByte,
                " times its size; unpack it first");
  return {};
}

void InputFile::nextWindow() {
  passed += end - buffer.data();
  if (limits)
    limits = checkLimits();
  int count = limits ? std::max(gzread(file.get(), buffer.data(), kWindowBytes), 0) : 0;
  buffer[count] = 0;
  next = buffer.data();
  end = next + count;
}

Result<> InputFile::status() const {
  int code = Z_OK;
  gzerror(file.get(), &code);
  if (code == Z_BUF_ERROR)
    return fail("it is cut short: the gzip stream does not end; copy or record it again");
  if (code == Z_ERRNO)
    return fail(std::generic_category().message(errno));
  if (code != Z_OK)
    return fail("its gzip stream is damaged; copy or record it again");
  return limits;
}

} // namespace rx::profile
