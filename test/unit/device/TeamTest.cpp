#include "emulator/emulator.h"

#include "arch/gfx1100.h"
#include "skeletons/mailbox.h"
#include "skeletons/team.h"

#include <gtest/gtest.h>
#include <numeric>
#include <string>
#include <vector>

using namespace rx;

constexpr int kThreads = 64, kBlocks = 200;
using Links = Team<kBlocks>;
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
  std::vector<U64> exchange = std::vector<U64>(16 + 2 * data.size());
  U64 flags[2] = {};
};

TEST_F(TeamTest, NoRunSeesTheValuesOfAnother) {
  auto swapWithNeighbour = [](Links &team, I64 *data) {
    I64 self = team.block * kThreads + arch::thread();
    team.post(2 * self, data[self]);
    data[self] = team.await<I64>(2 * (self ^ 127));
  };
  // The tag wraps around in the second run.
  exchange[0] = ((U64{1} << 32) - 2) * kBlocks;
  for (I64 run = 1; run <= 3; ++run) {
    std::iota(data.begin(), data.end(), run << 40);
    ASSERT_EQ(this->run(swapWithNeighbour), "");
    for (I64 i = 0; i < std::ssize(data); ++i)
      ASSERT_EQ(data[i], (run << 40) + (i ^ 127));
  }
}

TEST_F(TeamTest, AMailboxTellsItsUsesApartAndKeepsEveryKindOfFloat) {
  auto passOn = [](Links &team, I64 *data) {
    Mailbox box(reinterpret_cast<U32 *>(team.slots), team.run);
    int self = int(team.block * kThreads + arch::thread());
    box.post(self, bitCast<float>(U32(data[self])));
    Vec<U32, 1> word;
    team.waitUntil([&] { return box.areFresh(word = box.peek<1>(self ^ kThreads)); });
    data[self] = bitCast<U32>(Mailbox::valuesOf(word));
  };
  // Ties go up and down alike. The largest float stays finite, and the least NaN a NaN.
  const std::pair<U32, U32> cases[] = {{0x3f800001, 0x3f800002}, {0x3f800003, 0x3f800002},
                                       {0x7f7fffff, 0x7f7ffffe}, {0x7f800001, 0x7f800002},
                                       {0xff800000, 0xff800000}, {0, 0}};
  for (auto [posted, read] : cases) {
    data[kThreads] = posted;
    ASSERT_EQ(run(passOn), "");
    EXPECT_EQ(data[0], read);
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
