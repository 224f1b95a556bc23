#include "emulator/emulator.h"

#include "arch/gfx1100.h"
#include "skeletons/team.h"

#include <gtest/gtest.h>
#include <string>
#include <vector>

using namespace rx;

constexpr int kThreads = 64, kBlocks = 200, kRounds = 5;
using Links = Team<kBlocks, kRounds>;
using Body = void (*)(Links &team, I64 *data);

RX_KERNEL(kThreads, 1) linked(Body body, I64 *data, int *fault, U64 *exchange) {
  Links team(exchange, fault, reinterpret_cast<U64 *>(lds<sizeof(U64)>()));
  body(team, data);
}
RX_EXPORT(linked, kThreads)

namespace {

class TeamTest : public testing::Test {
protected:
  /// The fault, or an empty string.
  std::string run(Body body) {
    void *pointers[] = {data.data(), flags, exchange.data()};
    void *args[] = {&body, &pointers[0], &pointers[1], &pointers[2]};
    RxLaunchOptions options = {nullptr, 0, kRxCheckLdsRaces, 1, nullptr};
    const char *fault = rx_launch_linked(args, 0, kBlocks, &options);
    return fault ? fault : "";
  }

  std::vector<I64> data = std::vector<I64>(size_t{kBlocks} * kThreads);
  std::vector<U64> exchange = std::vector<U64>(16 + 4 * data.size());
  U64 flags[2] = {};
};

/// In each round, a thread takes the value of the opposite thread in the next block of its four.
void rotate(Links &team, I64 *data) {
  U32 self = team.block * kThreads + arch::thread();
  U32 other = (team.block / 4 * 4 + (team.block + 1) % 4) * kThreads + 63 - arch::thread();
  auto slotOf = [](U32 thread, U32 round) { return (I64{thread} * 2 + round % 2) * 2; };
  for (U32 round = 0; round < kRounds; ++round) {
    team.post(slotOf(self, round), data[self], round);
    // Hearing from all of the team shows that it has read the round before.
    for (U32 block = team.block / 4 * 4; block < team.block / 4 * 4 + 4; ++block)
      team.await<I64>(slotOf(block * kThreads + 63 - arch::thread(), round), round);
    data[self] = team.await<I64>(slotOf(other, round), round);
  }
}

TEST_F(TeamTest, NoRunSeesTheValuesOfAnother) {
  // The tags wrap around in the second run.
  exchange[0] = (U64{1} << 32) / kRounds * kBlocks - kBlocks;
  for (I64 run = 1; run <= 3; ++run) {
    for (size_t i = 0; i < data.size(); ++i)
      data[i] = (run << 40) + I64(i);
    ASSERT_EQ(this->run(rotate), "");
    for (I64 i = 0; i < std::ssize(data); ++i)
      ASSERT_EQ(data[i], (run << 40) + i / 256 * 256 + ((i + kThreads) % 256 ^ 63));
  }
}

TEST_F(TeamTest, OneLaneMayWaitWhileOthersAreAtABarrier) {
  auto count = [](Links &team, I64 *data) {
    if (arch::thread() == 1)
      data[team.block] = team.block % 2 == 0 ? team.await<I32>(team.block + 1) : 0;
    arch::barrier();
    if (arch::thread() == 40)
      team.post(team.block, I32(data[team.block] + team.block));
  };
  ASSERT_EQ(run(count), "");
  for (int block = 0; block < kBlocks; block += 2)
    EXPECT_EQ(data[block], block + 1);
}

TEST_F(TeamTest, ATeamThatIsNotResidentIsAFault) {
  auto awaitLast = [](Links &team, I64 *) {
    team.post(team.block, 0);
    team.await<I32>(kBlocks - 1);
  };
  EXPECT_NE(run(awaitLast).find("no resident block will post"), std::string::npos);
}

TEST_F(TeamTest, ALongWaitRaisesTheFlagAndEnds) {
  auto awaitNothing = [](Links &team, I64 *) {
    // Posting keeps the emulator from seeing the deadlock first.
    if (team.block == 0 && arch::thread() == 0)
      team.waitUntil([&] { return team.post(0, 0), false; });
  };
  ASSERT_EQ(run(awaitNothing), "");
  EXPECT_EQ(flags[1], 1);
}

} // namespace
