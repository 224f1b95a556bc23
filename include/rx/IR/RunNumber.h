// A model that draws random numbers needs a different number for each run.
#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// On a scalar argument of `@main`, which is no input of the model: the number of this run, from 1.
inline constexpr StringLiteral kRunNumberAttr = "rx.run_number";
/// Gives the next such number. Every run starts with it, and its result replaces its argument.
inline constexpr StringLiteral kCountRunFunction = "count_run";

/// That argument, which follows the model's inputs. Null if the model draws nothing.
inline BlockArgument runNumberOf(FunctionOpInterface main) {
  for (BlockArgument argument : main.getArguments())
    if (main.getArgAttr(argument.getArgNumber(), kRunNumberAttr))
      return argument;
  return {};
}

} // namespace rx
