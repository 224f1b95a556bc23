// A row too long for one block's registers, kept in those of several.
#pragma once

#include "skeletons/reduce.h"
#include "skeletons/team.h"

namespace rx {

/// Like `Row`, where `Config` also gives `kTeam` blocks to each of `kRows` rows, and `kPosts` slots
/// of the exchange to each block. `kTeam` is a power of two, and at most `kThreads`.
template <class Config>
class TeamRow : public Row<Config, Config::kTeam, Config::kParkedBytes> {
  using Index = typename Config::Index;
  using Share = Row<Config, Config::kTeam, Config::kParkedBytes>;
  static constexpr int kTeam = Config::kTeam;
  using Blocks = Team<Config::kRows * kTeam>;

public:
  RX_DEVICE static TeamRow join(U64 *exchange, int *fault) {
    Blocks team(exchange, fault, reinterpret_cast<U64 *>(Share::scratch()));
    arch::barrier();
    return TeamRow(team);
  }

  /// Every block combines the totals of all, in one order.
  template <class T, class Combine>
  RX_DEVICE T total(const Vec<T, Config::kWidth> &partial, Combine combine) {
    constexpr int kWords = sizeof(T) / 4;
    T own = Share::total(partial, combine);
    if (arch::thread() == 0)
      team.post(nextSlot + this->member * kWords, own);

    T *totals = reinterpret_cast<T *>(Share::scratch());
    if (int thread = int(arch::thread()); thread < kTeam)
      storeOne(totals + thread, team.template await<T>(nextSlot + thread * kWords));
    nextSlot += kTeam * kWords;
    arch::barrier();
    constexpr int kNear = lesser(kTeam, arch::kWaveSize);
    const T *mine = totals + arch::thread() % kNear;
    T value = loadOne(mine);
    RX_EACH(kTeam / kNear - 1) value = combine(value, loadOne(mine + (e + 1) * kNear));
    arch::barrier();
    return combineLanes<1, kNear>(value, combine);
  }

private:
  RX_DEVICE explicit TeamRow(const Blocks &team)
      : Share(Index(team.block / kTeam), true, int(team.block % kTeam)), team(team),
        nextSlot(I64(this->index) * kTeam * Config::kPosts) {}

  Blocks team;
  I64 nextSlot;
};

} // namespace rx
