#pragma once

#include "Progress.h"
#include "rx/Support/Result.h"

#include "llvm/Support/Parallel.h"

namespace rx {

/// `make(i)` for each `i` below `count`, on all cores.
template <class T>
Result<std::vector<T>> mapInParallel(const std::string &activity, size_t count,
                                     llvm::function_ref<Result<T>(size_t)> make) {
  Progress progress(activity, count);
  std::vector<std::optional<Result<T>>> results(count);
  auto step = [&](size_t index) {
    results[index].emplace(make(index));
    progress.finishStep();
  };
  if (count == 1)
    step(0);
  else
    llvm::parallelFor(0, count, step);
  std::vector<T> values;
  for (std::optional<Result<T>> &result : results)
    values.push_back(RX_TRY(std::move(*result)));
  return values;
}

} // namespace rx
