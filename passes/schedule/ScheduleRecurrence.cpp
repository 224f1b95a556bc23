#include "../recurrence/Teams.h"
#include "Schedule.h"

namespace rx {

Schedule scheduleRecurrence(KernelOp kernel, const Target &target) {
  RecurrenceOp op = *kernel.getBody()->getOps<RecurrenceOp>().begin();
  Teams teams = chooseTeams(RecurrenceSizes::of(op), target).value_or(Teams());
  return {{{"team_rows", teams.teamRows},
           {"members", teams.members},
           {"passes", teams.passes},
           {"groups", teams.groups},
           {"thread_units", teams.threadUnits},
           {"thread_rows", teams.threadRows},
           {"width", teams.width},
           {"awaited", teams.awaited},
           {"held", teams.isHeld},
           {"servers", teams.servers},
           {"gatherers", teams.gatherers},
           {"slices", teams.slices},
           {"seconds", 1 + static_cast<int64_t>(teams.seconds)},
           {"lds_bytes", teams.ldsBytes}},
          teams.threads,
          teams.blocks};
}

} // namespace rx
