#include "rx/Tune/Database.h"
#include "../support/Testing.h"
#include "rx/Tune/Formats.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

namespace rx {
namespace {
using Access = TuningDatabase::Access;

const TuningKey kKey{"site", "gfx942", "MI300X", "1"};

struct Databases : testing::Test {
  TuningDatabase open(const char *name = "a.db") {
    return TuningDatabase::open(folder.path / name, Access::Write).value();
  }

  TemporaryFolder folder;
};

TEST_F(Databases, KeepTextAsText) {
  Trial trial{.key = kKey,
              .name = "'); DROP TABLE trials; --",
              .config = {{"a\"b", int64_t{1} << 40}},
              .outcome = Outcome::Wrong,
              .detail = "line\n\xff",
              .timing = {1.0 / 3, 0.5},
              .finished = 5};
  ASSERT_TRUE(succeeds(open().add(trial)));
  std::vector<Trial> stored = open().trialsOf(kKey).value();
  ASSERT_EQ(stored.size(), 1);
  EXPECT_EQ(printTrial(stored[0]), printTrial(trial));
}

TEST_F(Databases, RankMeasuredRecordsFirstAndKeepTargetsApart) {
  TuningDatabase database = open();
  for (const Record &record : {Record{.key = {"site", "gfx942", "MI300X", "1"}, .finished = 1},
                               Record{.key = {"site", "gfx942", "MI325X", "1"}, .finished = 2},
                               Record{.key = {"site", "gfx942", "modelled", "1"}, .finished = 3},
                               Record{.key = {"site", "gfx942", "older", "0"}, .finished = 4},
                               Record{.key = {"site", "sm_90", "H100", "1"}, .finished = 5}})
    ASSERT_TRUE(succeeds(database.put(record)));
  EXPECT_EQ(listOf(database.recordsOf("site", "gfx942", "1").value(),
                   [](const Record &record) { return record.key.device; }),
            "MI325X, MI300X, modelled");
}

TEST_F(Databases, FindTheNearestSizesOfOneTargetAndFamily) {
  TuningDatabase database = open();
  auto put = [&](const char *target, const char *family, int64_t size) {
    return database.put(
        {{toText(family, size), target, "gpu", "1"}, "", family, {size}, {{"n", size}}});
  };
  for (int64_t size : {10, 60, 150, 1000})
    ASSERT_TRUE(succeeds(put("gfx942", "f", size)));
  ASSERT_TRUE(succeeds(put("sm_90", "f", 100)));
  ASSERT_TRUE(succeeds(put("gfx942", "g", 100)));
  EXPECT_EQ(database.nearestConfigs("gfx942", "f", std::array<int64_t, 1>{100}, 2).value(),
            (std::vector<Config>{{{"n", 150}}, {{"n", 60}}}));
}

TEST_F(Databases, MergeInAnyOrder) {
  TuningDatabase few = open("few.db"), many = open("many.db");
  for (int64_t i = 0; i < 3; ++i)
    ASSERT_TRUE(succeeds((i == 0 ? few : many).add({.key = kKey, .finished = i})));
  ASSERT_TRUE(succeeds(few.put({.key = kKey, .trials = 1, .finished = 9})));
  ASSERT_TRUE(succeeds(many.put({.key = kKey, .trials = 2, .finished = 8})));
  EXPECT_EQ(many.merge(few).value(), 1);
  EXPECT_EQ(few.merge(many).value(), 2);
  EXPECT_EQ(few.merge(few).value(), 0);
  EXPECT_EQ(few.recordOf(kKey).value()->trials, 2);
  EXPECT_EQ(many.recordOf(kKey).value()->trials, 2);
}

TEST_F(Databases, LoseNothingThatKilledWritersFinished) {
  constexpr int kWriters = 3;
  for (int round = 0; round < 8; ++round) {
    std::array<pid_t, kWriters> writers{};
    std::array<int, 2> reports{};
    ASSERT_EQ(pipe(reports.data()), 0);
    TuningKey key = kKey;
    key.site = toText(round);
    for (int writer = 0; writer < kWriters; ++writer)
      if ((writers[writer] = fork()) == 0) {
        TuningDatabase database = open();
        for (int64_t id = writer; database.add({.key = key, .finished = id}); id += kWriters)
          (void)!write(reports[1], &id, sizeof id);
        _exit(1);
      }
    close(reports[1]);
    std::vector<int64_t> reported;
    for (int64_t id = 0; read(reports[0], &id, sizeof id) > 0;) {
      reported.push_back(id);
      if (std::ssize(reported) == 1 + 2 * round)
        for (pid_t writer : writers)
          kill(writer, SIGKILL);
    }
    close(reports[0]);
    for (pid_t writer : writers) {
      int status = 0;
      waitpid(writer, &status, 0);
      EXPECT_EQ(WTERMSIG(status), SIGKILL);
    }
    std::vector<Trial> stored =
        TuningDatabase::open(folder.path / "a.db", Access::Read)->trialsOf(key).value();
    for (int64_t id : reported)
      EXPECT_EQ(std::ranges::count(stored, id, &Trial::finished), 1);
  }
}

} // namespace
} // namespace rx
