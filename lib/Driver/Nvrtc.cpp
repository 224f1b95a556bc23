#include "Toolchain.h"

#include "Cache.h"
#include "rx/Support/SharedLibrary.h"

#include "llvm/ADT/ScopeExit.h"

#include <cstdlib>

namespace rx {
namespace {

struct Nvrtc {
  SharedLibrary library;
  int (*createProgram)(void **, const char *, const char *, int, const char *const *,
                       const char *const *);
  int (*getVersion)(int *, int *);
  int (*destroyProgram)(void **);
  int (*compileProgram)(void *, int, const char *const *);
  int (*getLogSize)(void *, size_t *);
  int (*getLog)(void *, char *);
  int (*getCubinSize)(void *, size_t *);
  int (*getCubin)(void *, char *);
  const char *(*getErrorString)(int);

  Result<> check(int status) const {
    if (status != 0)
      return fail("NVRTC failed: ", getErrorString(status));
    return {};
  }

  Result<std::string> fetch(void *program, int (*getSize)(void *, size_t *),
                            int (*get)(void *, char *)) const {
    size_t size = 0;
    RX_TRY(check(getSize(program, &size)));
    std::string bytes(size, 0);
    RX_TRY(check(get(program, bytes.data())));
    return bytes;
  }
};

Result<Nvrtc> openNvrtc() {
  std::vector<std::string> names = {"libnvrtc.so.13", "libnvrtc.so.12",
                                    "/usr/local/cuda/lib64/libnvrtc.so.13",
                                    "/usr/local/cuda/lib64/libnvrtc.so"};
  if (const char *path = std::getenv("ROCM_GRAPH_NVRTC"))
    names = {path};
  Result<SharedLibrary> library = SharedLibrary::open(names, SharedLibrary::Lifetime::Process);
  if (!library)
    return fail("sm_90 needs NVRTC: ", library.error(),
                "; install it, or set ROCM_GRAPH_NVRTC to libnvrtc's path");
  Nvrtc nvrtc{*library};
  RX_TRY(library->bind(nvrtc.createProgram, "nvrtcCreateProgram"));
  RX_TRY(library->bind(nvrtc.getVersion, "nvrtcVersion"));
  RX_TRY(library->bind(nvrtc.destroyProgram, "nvrtcDestroyProgram"));
  RX_TRY(library->bind(nvrtc.compileProgram, "nvrtcCompileProgram"));
  RX_TRY(library->bind(nvrtc.getLogSize, "nvrtcGetProgramLogSize"));
  RX_TRY(library->bind(nvrtc.getLog, "nvrtcGetProgramLog"));
  RX_TRY(library->bind(nvrtc.getCubinSize, "nvrtcGetCUBINSize"));
  RX_TRY(library->bind(nvrtc.getCubin, "nvrtcGetCUBIN"));
  RX_TRY(library->bind(nvrtc.getErrorString, "nvrtcGetErrorString"));
  return nvrtc;
}

/// As on the other targets, only an explicit fma fuses.
constexpr std::array kFlags = {"-arch=sm_90a", "-std=c++17", "-default-device", "--fmad=false",
                               "-w"};

Result<Bytes> compile(const Nvrtc &nvrtc, const std::string &source) {
  void *program = nullptr;
  RX_TRY(nvrtc.check(
      nvrtc.createProgram(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr)));
  llvm::scope_exit destroy([&] { nvrtc.destroyProgram(&program); });

  if (nvrtc.compileProgram(program, kFlags.size(), kFlags.data()) != 0)
    return fail("NVRTC could not build the generated kernels:\n",
                RX_TRY(nvrtc.fetch(program, nvrtc.getLogSize, nvrtc.getLog)).c_str());
  return Bytes::own(RX_TRY(nvrtc.fetch(program, nvrtc.getCubinSize, nvrtc.getCubin)));
}

} // namespace

Result<Bytes> runNvrtc(const std::string &source) {
  static const Result<Nvrtc> opened = openNvrtc();
  Nvrtc nvrtc = RX_TRY(opened);
  int major = 0, minor = 0;
  RX_TRY(nvrtc.check(nvrtc.getVersion(&major, &minor)));
  return cached(toText("NVRTC ", major, '.', minor, ' ', listOf(kFlags, std::identity())), source,
                [&] { return compile(nvrtc, source); });
}

} // namespace rx
