#pragma once

#include "rx/IR/Recurrence.h"

namespace rx {

struct RecurrenceSizes {
  int64_t steps, rows, layers, units, gates, states, inputs;
  bool isStacked;

  static RecurrenceSizes of(RecurrenceOp op);
};

/// How a recurrence is divided. skeletons/recurrence.h explains the names.
struct Teams {
  int64_t teamRows = 1, members = 1, passes = 1, groups = 1, slices = 1;
  int64_t threadUnits = 1, threadRows = 1, width = 1, servers = 1, gatherers = 1, awaited = 1;
  bool isHeld = false;
  int64_t threads = 0, blocks = 0, ldsBytes = 0;
  /// Expected, for all steps.
  double seconds = 0;
};

/// What a matmul of so many multiply-adds takes, with the launches around it.
double secondsOfMatmul(int64_t terms, const Target &target);

/// Every division that fits. Each block fits a processor, so no team can wait for ever.
std::vector<Teams> listTeams(const RecurrenceSizes &sizes, const Target &target);

/// The fastest division. Only stacked layers may have none.
std::optional<Teams> chooseTeams(const RecurrenceSizes &sizes, const Target &target);

} // namespace rx
