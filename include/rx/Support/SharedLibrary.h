#pragma once

#include "rx/Support/Result.h"

#include <memory>
#include <span>

namespace rx {

/// A library opened at run time, so that nothing here needs a GPU's software to start.
class SharedLibrary {
public:
  enum class Lifetime : uint8_t {
    Scoped,
    /// For drivers and compilers, whose threads and exit handlers outlive their users.
    Process
  };

  /// Opens the first of `names` that the process already holds, or else the first that loads.
  static Result<SharedLibrary> open(std::span<const std::string> names, Lifetime lifetime);

  /// Where the loader found it.
  std::string path() const;

  /// Null if there is no such symbol.
  void *find(const std::string &symbol) const;

  template <class Function>
  Result<> bind(Function *&function, const std::string &symbol) const {
    function = reinterpret_cast<Function *>(find(symbol));
    if (!function)
      return fail(name, " has no function ", symbol, "; install a newer version");
    return {};
  }

private:
  std::string name;
  std::shared_ptr<void> handle;
};

} // namespace rx
