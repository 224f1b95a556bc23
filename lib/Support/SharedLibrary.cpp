#include "rx/Support/SharedLibrary.h"

#include <dlfcn.h>
#include <link.h>

namespace rx {

Result<SharedLibrary> SharedLibrary::open(std::span<const std::string> names, Lifetime lifetime) {
  int flags = RTLD_NOW | RTLD_LOCAL | (lifetime == Lifetime::Process ? RTLD_NODELETE : 0);
  std::string cause = names.front() + " was not found";
  for (int onlyIfLoaded : {RTLD_NOLOAD, 0})
    for (const std::string &name : names) {
      if (void *handle = dlopen(name.c_str(), flags | onlyIfLoaded)) {
        SharedLibrary library;
        library.name = name;
        library.handle = std::shared_ptr<void>(handle, dlclose);
        return library;
      }
      // A library that is there but broken says more than the names that are absent.
      if (const char *error = dlerror();
          error && !std::string_view(error).starts_with(name + ": cannot open shared object"))
        cause = error;
    }
  return fail(cause);
}

std::string SharedLibrary::path() const {
  link_map *entry = nullptr;
  return dlinfo(handle.get(), RTLD_DI_LINKMAP, &entry) == 0 ? entry->l_name : name;
}

void *SharedLibrary::find(const std::string &symbol) const {
  return dlsym(handle.get(), symbol.c_str());
}

} // namespace rx
