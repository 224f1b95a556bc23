// What to do about the runs in a bottlenecks.json.
#pragma once

#include "Recipes.h"
#include "rx/Support/Files.h"

#include <map>
#include <set>

namespace rx {

/// Of the shapes at which a trace has a recipe's work, the one that takes longest.
struct Demand {
  int64_t rows = 0;
  /// Of one call, and of all.
  double microseconds = 0, totalMicroseconds = 0;
};

struct Findings {
  /// Empty if the GPU is not known.
  std::string target;
  /// The time that each AITER function could win, by its idiom and its name.
  std::map<std::pair<std::string, std::string>, double> aiter;
  std::set<std::string> vllmSettings;
  std::map<Recipe, Demand> demands;
  /// Whether some of `aiter` have a recipe too.
  bool hasPassedOver = false;
  /// The runs that have neither, and the time that they take.
  size_t otherCount = 0;
  double otherMicroseconds = 0;
};

Result<Findings> readFindings(const Path &bottlenecks, bool ignoresAiter);

} // namespace rx
