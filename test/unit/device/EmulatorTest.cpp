// Built once for each architecture header.
#include "emulator/emulator.h"

#if defined(GFX942)
#include "arch/gfx942.h"
#elif defined(GFX950)
#include "arch/gfx950.h"
#elif defined(GFX1100)
#include "arch/gfx1100.h"
#elif defined(GFX1201)
#include "arch/gfx1201.h"
#else
#include "arch/sm90.h"
#endif

#include "arch/coherent.h"

#include <algorithm>
#include <cmath>
#include <gtest/gtest.h>
#include <random>
#include <string>

using namespace rx;
using arch::barrier, arch::kWaveSize, arch::thread;

/// Lets each test write its kernel in place.
using Body = void (*)(float *data);
constexpr int kThreads = 128;
RX_KERNEL(kThreads, 1) planted(Body body, float *data) { body(data); }
RX_EXPORT(planted, kThreads)

RX_KERNEL(5, 1) mixedArguments(I8 small, float *out, I64 large, float scale) {
  storeOne(out + arch::block() * 5 + thread(), float(small + (large >> 32) + thread()) * scale);
}
RX_EXPORT(mixedArguments, 5)

namespace {

class Emulator : public testing::Test {
protected:
  static constexpr int kFloats = 4096;

  /// The fault, or an empty string.
  std::string run(Body body, int blocks = 1) {
    float *pointer = data;
    void *args[] = {&body, &pointer};
    const char *fault = rx_launch_planted(args, 0, blocks, &options);
    return fault ? fault : "";
  }
  void expectFault(const std::string &text, Body body) {
    std::string fault = run(body);
    EXPECT_NE(fault.find(text), std::string::npos) << "the fault was '" << fault << "'";
  }
  RxCounters count(Body body) {
    RxCounters counters = {};
    options.counters = &counters;
    EXPECT_EQ(run(body), "");
    options.counters = nullptr;
    return counters;
  }

  /// The last 4 floats lie outside the buffer.
  alignas(256) float data[kFloats + 4] = {};
  RxBuffer buffer = {data, kFloats * sizeof(float)};
  RxLaunchOptions options = {&buffer, 1, kRxCheckAll, 3, nullptr};
};

template <int Floats = kThreads>
float *shared() {
  return reinterpret_cast<float *>(lds<Floats * sizeof(float)>());
}

TEST_F(Emulator, PassesArgumentsAndRunsOnlyTheChosenBlocks) {
  I8 small = -3;
  I64 large = I64{10} << 32;
  float *out = data, scale = 0.5;
  void *args[] = {&small, &out, &large, &scale};
  ASSERT_EQ(rx_launch_mixedArguments(args, 2, 40, &options), nullptr);
  for (int i = 0; i < 250; ++i)
    EXPECT_EQ(data[i], i >= 10 && i < 210 ? (7 + i % 5) * 0.5 : 0) << i;
}

TEST_F(Emulator, BarrierOrdersLdsAcrossWaves) {
  auto reverse = [](float *data) {
    storeOne(shared() + thread(), float(arch::block() * kThreads + thread()));
    barrier();
    storeOne(data + arch::block() * kThreads + thread(), loadOne(shared() + 127 - thread()));
  };
  ASSERT_EQ(run(reverse, 32), "");
  for (int i = 0; i < kFloats; ++i)
    ASSERT_EQ(data[i], i ^ 127);
}

TEST_F(Emulator, ShuffleAndBallotStayInTheirWave) {
  ASSERT_EQ(run([](float *data) {
              data[thread()] = float(arch::shuffle(thread(), thread() + 1));
              data[kThreads + thread()] = float(lowestSetBit(arch::ballot(thread() % 64 >= 29)));
            }),
            "");
  for (int t = 0; t < kThreads; ++t) {
    EXPECT_EQ(data[t], t - t % kWaveSize + (t + 1) % kWaveSize);
    EXPECT_EQ(data[kThreads + t], t / kWaveSize * kWaveSize % 64 == 0 ? 29 : 0);
  }
}

template <int Bit>
void exchangeFromOn(float *data) {
  if constexpr (Bit < kWaveSize) {
    data[thread()] = float(arch::exchange<Bit, false>(thread()));
    data[kThreads + thread()] = float(arch::exchange<Bit, true>(thread() / Bit));
    exchangeFromOn<2 * Bit>(data + 2 * kThreads);
  }
}

TEST_F(Emulator, ExchangeCrossesOneBitOfTheLane) {
  ASSERT_EQ(run(exchangeFromOn<1>), "");
  const float *next = data;
  for (int bit = 1; bit < kWaveSize; bit *= 2)
    for (int agreeing : {1, bit})
      for (int t = 0; t < kThreads; ++t)
        ASSERT_EQ(*next++, (t ^ bit) / agreeing) << "bit " << bit << ", thread " << t;
}

#ifndef SM90
TEST_F(Emulator, BufferLoadsGiveZerosWhereInvalidAndAreCheckedElsewhere) {
  std::fill_n(data, kFloats, 7.0F);
  data[kFloats - 1] = 3;
  ASSERT_EQ(run([](float *data) {
              bool isValid = thread() % 2 == 0;
              Chunk chunk = arch::loadOrZero(data, isValid ? 2048 : -16, isValid);
              data[thread()] =
                  bitCast<float>(chunk[3]) + arch::loadShifted(data, 4, 4 * kFloats - 8);
            }),
            "");
  for (int t = 0; t < kThreads; ++t)
    EXPECT_EQ(data[t], t % 2 == 0 ? 10 : 3);
  expectFault("out of bounds", [](float *data) { arch::loadOrZero(data, 4 * kFloats, true); });
}
#endif

TEST_F(Emulator, ShuffleFromAReturnedLaneIsPoison) {
  ASSERT_EQ(run([](float *data) {
              if (thread() < 2)
                data[thread()] = bitCast<float>(arch::shuffle(bitCast<U32>(5.0F), thread() + 1));
            }),
            "");
  EXPECT_EQ(data[0], 5);
  EXPECT_TRUE(std::isnan(data[1]));
}

TEST_F(Emulator, DivergenceIsAFault) {
  expectFault("kernel planted, block 0: thread 0 waits at a barrier, but thread 5 is at the kernel",
              [](float *) {
                if (thread() < 5)
                  barrier();
              });
  expectFault("waits at a barrier, but thread 1 is at a shuffle", [](float *) {
    if (thread() % 2)
      arch::shuffle(0, 0);
    barrier();
  });
  expectFault("but thread 7 is at the kernel's end", [](float *) {
    if (thread() != 7)
      arch::MatrixF16::multiplyAdd({}, {}, {});
  });
}

TEST_F(Emulator, AWholeWaveMayReturnBeforeABarrier) {
  ASSERT_EQ(run([](float *data) {
              if (thread() < 64)
                return;
              barrier();
              data[thread()] = 1;
            }),
            "");
  EXPECT_EQ(data[127], 1);
}

TEST_F(Emulator, LdsIsPoisonedForEachBlock) {
  options.hostThreads = 1;
  auto readThenWrite = [](float *data) {
    data[arch::block()] = loadOne(shared() + thread());
    storeOne(shared() + thread(), 1.0F);
  };
  ASSERT_EQ(run(readThenWrite, 2), "");
  EXPECT_TRUE(std::isnan(data[0]) && std::isnan(data[1]));
}

TEST_F(Emulator, LdsIsLimitedToTheTargets) {
#ifdef SM90
  constexpr int kLimit = 227 << 10;
#elif defined(GFX950)
  constexpr int kLimit = 160 << 10;
#else
  constexpr int kLimit = 64 << 10;
#endif
  EXPECT_EQ(run([](float *) { lds<kLimit>(); }), "");
  expectFault("bytes of LDS, and the target has", [](float *) { lds<kLimit + 1>(); });
  expectFault("a second time", [](float *) { lds<16>(), lds<32>(); });
}

TEST_F(Emulator, ChecksBoundsAndAlignment) {
  EXPECT_EQ(run([](float *data) { load<4>(data + kFloats - 4); }), "");
  Body pastTheEnd = [](float *data) { storeOne(data + kFloats - 100 + thread() % 101, 1.0F); };
  expectFault("thread 100 writes 4 bytes out of bounds", pastTheEnd);
  EXPECT_EQ(data[kFloats], 0);
  expectFault("reads 4 bytes out of bounds", [](float *data) { loadOne(data - 1); });
  expectFault("misaligned", [](float *data) { load<4>(data + 2); });
  expectFault("offset 512 in 512 bytes of LDS", [](float *) { loadOne(shared() + thread() + 1); });
  expectFault("offset -4 in 512 bytes of LDS", [](float *) { loadOne(shared() - 1); });

  buffer.bytes -= 4;
  expectFault("reads 16 bytes out of bounds", [](float *data) { load<4>(data + kFloats - 4); });
  options.checks = 0;
  EXPECT_EQ(run(pastTheEnd), "");
}

TEST_F(Emulator, FindsLdsRaces) {
  Body missingBarrier = [](float *) {
    storeOne(shared() + thread(), 1.0F);
    loadOne(shared());
  };
  expectFault("thread 1 reads LDS offset 0, which another thread wrote", missingBarrier);
  expectFault("thread 127 writes LDS offset 4, which another thread read", [](float *) {
    load<4>(shared());
    if (thread() == 127)
      storeOne(shared() + 1, 1.0F);
  });
  expectFault("writes LDS offset 0, which another thread wrote",
              [](float *) { storeOne(shared(), float(thread())); });
  EXPECT_EQ(run([](float *) { storeOne(lds<kThreads>() + thread(), U8{1}); }, 8), "");
  options.checks = kRxCheckBounds;
  EXPECT_EQ(run(missingBarrier), "");
}

TEST_F(Emulator, FindsGlobalRaces) {
  options.hostThreads = 1;
  Body storesItsBlock = [](float *data) { storeOne(data + thread(), float(arch::block())); };
  EXPECT_NE(run(storesItsBlock, 2).find("block 1: thread 0 writes global memory"),
            std::string::npos);
  expectFault("which another thread gave another value",
              [](float *data) { storeOne(data + lesser(thread(), 126U), float(thread())); });
  expectFault("which another thread wrote", [](float *data) {
    storeOne(data + thread(), 1.0F);
    barrier();
    loadOne(data);
  });
  expectFault("which another thread read", [](float *data) {
    storeOne(data + thread(), load<2>(data + thread() / 2 * 2 + 2)[0]);
  });
  EXPECT_EQ(run([](float *data) { storeOne(data + thread() % 5, 2.0F); }, 3), "");
  EXPECT_EQ(run([](float *data) { storeOne(data + thread(), loadOne(data + thread()) + 1); }), "");
  options.checks = kRxCheckBounds;
  EXPECT_EQ(run(storesItsBlock, 2), "");
}

TEST_F(Emulator, AtomicAccessesRaceOnlyWithPlainOnes) {
  auto count = [](float *data) {
    arch::fetchAdd(reinterpret_cast<U64 *>(data), 1);
    arch::loadCoherent(reinterpret_cast<U64 *>(data));
  };
  EXPECT_EQ(run(count, 4), "");
  expectFault("which another thread wrote", [](float *data) {
    if (thread() == 0)
      arch::storeCoherent(reinterpret_cast<U32 *>(data), 1U);
    else
      loadOne(data);
  });
}

TEST_F(Emulator, OnlyBuffersOfResultsMayBeWritten) {
  const RxBuffer halves[] = {{data, 1024}, {data + 256, 1024}};
  options.buffers = halves;
  options.bufferCount = 2;
  EXPECT_EQ(run([](float *data) { loadOne(data + 256); }), "");
  expectFault("to an input", [](float *data) { storeOne(data + 256, 1.0F); });
}

TEST_F(Emulator, CountsBankConflicts) {
  constexpr unsigned kTurns = kThreads / arch::kLdsReadBanks;
  RxCounters inARow = count([](float *) { loadOne(shared() + thread()); });
  EXPECT_EQ(inARow.ldsAccesses, kTurns);
  EXPECT_EQ(count([](float *) { storeOne(shared() + thread(), 1.0F); }).ldsAccesses, 4U);
  EXPECT_EQ(inARow.ldsBankConflicts, 0U);
  EXPECT_EQ(count([](float *) { loadOne(shared()); }).ldsBankConflicts, 0U);
  EXPECT_EQ(count([](float *) { load<4>(shared<512>() + 4 * thread()); }).ldsBankConflicts, 0U);
  RxCounters columns = count([](float *) {
#pragma nounroll
    for (int column = 0; column < 3; ++column)
      loadOne(shared<8192>() + 64 * thread() + column);
  });
  EXPECT_EQ(columns.ldsBankConflicts, 3 * (kThreads - kTurns));
  // Lanes 0 and 20 share banks, and only CDNA serves them together.
  RxCounters distant = count([](float *) {
    if (thread() == 0 || thread() == 20)
      load<4>(shared<1024>() + 32 * thread());
  });
  EXPECT_EQ(distant.ldsBankConflicts, kWaveSize == 64 ? 1U : 0U);
}

TEST_F(Emulator, CountsCacheLines) {
  RxCounters coalesced = count([](float *data) { loadOne(data + thread()); });
  EXPECT_EQ(coalesced.globalBytes, 512U);
  EXPECT_EQ(coalesced.globalLines, 4U);
  EXPECT_EQ(count([](float *data) { loadOne(data + 32 * thread()); }).globalLines, 128U);
}

TEST_F(Emulator, ApproximateInstructionsFlushDenormals) {
  EXPECT_EQ(arch::exp2(-126), 0x1p-126F);
  EXPECT_EQ(arch::exp2(-127), 0);
  EXPECT_EQ(arch::rcp(0x1p127F), 0);
  EXPECT_EQ(arch::rcp(-0x1p-127F), -INFINITY);
  EXPECT_EQ(arch::log2(0x1p-127F), -INFINITY);
}

/// One matrix instruction through the architecture header. The buffer holds A and transposed B,
/// in rows of 32, and C.
class Matrix : public Emulator {
protected:
  static constexpr int kStride = 32, kB = 512, kC = 1024;
  float &a(int row, int k) { return data[row * kStride + k]; }
  float &b(int k, int column) { return data[kB + column * kStride + k]; }
  float &c(int row, int column) { return data[kC + row * kStride + column]; }

  template <class Unit, class Element>
  static void multiply(float *data) {
    constexpr int kPerChunk = sizeof(Chunk) / sizeof(Element);
    auto *tiles = reinterpret_cast<Chunk *>(lds<32 * Unit::kChunks * sizeof(Chunk)>());
    int lane = int(thread());
    for (int k = 0; lane < 32 && k < Unit::kChunks * kPerChunk; ++k)
      storeOne(reinterpret_cast<Element *>(tiles + k / kPerChunk * 32 + lane) + k % kPerChunk,
               Element(data[lane * kStride + k]));
    barrier();
    if (lane >= kWaveSize)
      return;
    auto sumOf = [&](int i) -> float & {
      return data[kC + Unit::rowOf(lane, i) * kStride + Unit::columnOf(lane, i)];
    };
    typename Unit::Sums sums;
    constexpr int kSums = Unit::kRows * Unit::kColumns / kWaveSize;
    for (int i = 0; i < kSums; ++i)
      sums[i] = sumOf(i);
    sums = Unit::multiplyAdd(Unit::loadLhs(tiles, 32, lane), Unit::loadRhs(tiles + 16, 32, lane),
                             sums);
    for (int i = 0; i < kSums; ++i)
      sumOf(i) = sums[i];
  }

  template <class Unit, class Element>
  void expectExactOnIntegers() {
    std::mt19937 random(1);
    for (float &value : data)
      value = float(random() % 41) - 20;
    float expected[16][16];
    for (int row = 0; row < Unit::kRows; ++row)
      for (int column = 0; column < Unit::kColumns; ++column) {
        expected[row][column] = c(row, column);
        for (int k = 0; k < int(Unit::kChunks * sizeof(Chunk) / sizeof(Element)); ++k)
          expected[row][column] += a(row, k) * b(k, column);
      }
    ASSERT_EQ(run(multiply<Unit, Element>), "");
    for (int row = 0; row < Unit::kRows; ++row)
      for (int column = 0; column < Unit::kColumns; ++column)
        ASSERT_EQ(c(row, column), expected[row][column]) << row << ", " << column;
  }

  /// start + x . y in the fp16 unit.
  float dot(float start, Vec<float, 3> x, Vec<float, 3> y) {
    c(0, 0) = start;
    for (int k = 0; k < 3; ++k) {
      a(0, k) = x[k];
      b(k, 0) = y[k];
    }
    EXPECT_EQ(run(multiply<arch::MatrixF16, _Float16>), "");
    return c(0, 0);
  }
};

TEST_F(Matrix, HalfLayout) { expectExactOnIntegers<arch::MatrixF16, _Float16>(); }
TEST_F(Matrix, FloatLayout) { expectExactOnIntegers<arch::MatrixF32, float>(); }

TEST_F(Matrix, KeepsDenormalsInfinitiesAndNaN) {
  EXPECT_EQ(dot(0, {0x1p-24F}, {0x1p-24F}), 0x1p-48F);
  EXPECT_EQ(dot(0x1p-140F, {}, {}), 0x1p-140F);
  EXPECT_EQ(dot(1, {INFINITY, 1}, {-2, 1}), -INFINITY);
  EXPECT_EQ(dot(INFINITY, {1}, {1}), INFINITY);
  EXPECT_TRUE(std::isnan(dot(1, {INFINITY}, {0})));
  EXPECT_TRUE(std::isnan(dot(-INFINITY, {INFINITY}, {1})));
  EXPECT_TRUE(std::isnan(dot(NAN, {1}, {1})));
}

#if defined(GFX942) || defined(GFX950)
TEST_F(Matrix, RoundsAsCdna3) {
  // Products are summed at once: an FMA chain would lose both small ones.
  EXPECT_EQ(dot(0, {1, 0x1p-12F, 0x1p-12F}, {1, 0x1p-12F, 0x1p-12F}), 1 + 0x1p-23F);
  // A product below 24 fraction bits is cut toward zero.
  EXPECT_EQ(dot(0, {1, -1, -0x1p-12F}, {1, 1, 0x1p-13F}), 0);
  // C is aligned downward, so its sign matters.
  EXPECT_EQ(dot(0x1p-30F, {1, -1}, {1, 1}), 0);
  EXPECT_EQ(dot(-0x1p-30F, {1, -1}, {1, 1}), -0x1p-24F);
  // The total rounds to nearest.
  EXPECT_EQ(dot(1, {0x1.8p-12F}, {0x1p-12F}), 1 + 0x1p-23F);
}
#endif

#ifdef GFX1100
TEST_F(Matrix, UpperLanesMustRepeatTheLower) {
  expectFault("do not repeat", [](float *) {
    arch::MatrixF16::Operand differing = {};
    differing[1][3] = thread() == 31;
    arch::MatrixF16::multiplyAdd({}, differing, {});
  });
}
#endif

#ifdef SM90
TEST_F(Matrix, RoundsAsHopper) {
  EXPECT_EQ(dot(1, {0x1.8p-12F}, {0x1p-12F}), 1);
  EXPECT_EQ(dot(-1, {-0x1.8p-12F}, {0x1p-12F}), -1);
  EXPECT_EQ(dot(0, {1, -1, 0x1.8p-12F}, {1, 1, 0x1p-13F}), 0x1p-25F);
}

TEST_F(Emulator, CopiesLandOnlyWhenAwaited) {
  data[0] = 7;
  ASSERT_EQ(run([](float *data) {
              float *tile = shared();
              if (thread() != 0)
                return;
              store(tile + 4, Vec<float, 4>{1});
              arch::copyAsync(tile, data, true);
              arch::commitCopies();
              arch::copyAsync(tile + 4, nullptr, false);
              arch::commitCopies();
              data[4] = tile[0];
              arch::awaitCopies<1>();
              data[5] = tile[0];
              data[6] = tile[4];
              arch::awaitCopies<0>();
              data[7] = tile[4];
            }),
            "");
  EXPECT_TRUE(std::isnan(data[4]));
  EXPECT_EQ(data[5], 7);
  EXPECT_TRUE(std::isnan(data[6]));
  EXPECT_EQ(data[7], 0);
}

TEST_F(Emulator, ChecksCopies) {
  expectFault("reads 16 bytes out of bounds",
              [](float *data) { arch::copyAsync(shared(), data + kFloats, true); });
  expectFault("a race", [](float *data) {
    float *tile = shared<512>();
    arch::copyAsync(tile + 4 * thread(), data, true);
    arch::commitCopies();
    barrier();
    arch::awaitCopies<0>();
    loadOne(tile);
  });
  expectFault("never awaits", [](float *data) {
    arch::copyAsync(shared<512>() + 4 * thread(), data, true);
    arch::commitCopies();
  });
}
#endif

} // namespace
