#include "../recurrence/Teams.h"
#include "Schedule.h"

namespace rx {
namespace {

constexpr size_t kMostTeams = 60;

Parameters describe(const Teams &teams) {
  return {{"held", teams.isHeld},
          {"team_rows", teams.teamRows},
          {"members", teams.members},
          {"slices", teams.slices},
          {"thread_units", teams.threadUnits},
          {"thread_rows", teams.threadRows},
          {"groups", teams.groups},
          {"passes", teams.passes}};
}

Likeness likenessOf(const Teams &teams) {
  return {2 * int64_t{teams.members > 1} + teams.isHeld,
          {teams.teamRows, powerOfTwoAbove(teams.members)}};
}

Schedule scheduleOf(const Teams &teams) {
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
          teams.blocks,
          // The model gives each block a processor to itself.
          [seconds = teams.seconds](int64_t /*residents*/) { return seconds; }};
}

} // namespace

void scheduleRecurrence(KernelOp kernel, const Target &target, Space &space) {
  auto sizes = RecurrenceSizes::of(*kernel.getBody()->getOps<RecurrenceOp>().begin());
  std::optional<Teams> best = chooseTeams(sizes, target);
  if (!best)
    return;
  std::vector<Teams> rows =
      space.rowsOf(*best, [&] { return listTeams(sizes, target); }, kMostTeams, likenessOf);
  space.explore(kMostTeams,
                [&](Choices &choices) { return scheduleOf(choices.pickRow(rows, describe)); });
}

} // namespace rx
