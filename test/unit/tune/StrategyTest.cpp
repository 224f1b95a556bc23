#include "rx/Tune/Strategy.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

namespace rx {
namespace {

Trial timed(double microseconds, double jitter = 0, Config config = {}) {
  return {.config = std::move(config), .outcome = Outcome::Right, .timing = {microseconds, jitter}};
}

TEST(Reward, RisesThroughTheMilestones) {
  auto reward = [](const Trial &trial) { return rewardOf(trial, 100, 60); };
  EXPECT_EQ(reward({.outcome = Outcome::NotBuilt}), 0);
  for (Outcome outcome : {Outcome::Wrong, Outcome::Crashed, Outcome::Hung})
    EXPECT_EQ(reward({.outcome = outcome, .timing = {1, 0}}), 1);
  EXPECT_DOUBLE_EQ(reward(timed(300)), 2.25);
  EXPECT_EQ(std::floor(reward(timed(96))), 2);
  EXPECT_EQ(std::floor(reward(timed(95))), 3);
  EXPECT_EQ(std::floor(reward(timed(58))), 3);
  EXPECT_EQ(std::floor(reward(timed(57))), 4);
  EXPECT_GT(reward(timed(80)), reward(timed(79, 0.1)));
  // Beating a slow baseline is no gain.
  EXPECT_EQ(std::floor(rewardOf(timed(150), 100, 1000)), 2);
}

TEST(Timing, IgnoresAnOutlier) {
  Timing timing = Timing::of({10, 500, 11, 9, 10});
  EXPECT_EQ(timing.microseconds, 10);
  EXPECT_DOUBLE_EQ(timing.jitter, 0.1);
}

/// 216 candidates of which the model knows nothing. Those with `c` at 0 do not build.
struct Bowl {
  static std::vector<Candidate> grid() {
    std::vector<Candidate> all;
    for (int i = 215; i >= 0; --i)
      all.push_back({{{"a", i % 6}, {"b", i / 6 % 6}, {"c", i / 36}}, 1});
    return all;
  }

  Trial run(size_t index) const {
    const Config &at = space[index].config;
    if (at.at("c") == 0)
      return {.config = at};
    return timed(100 + 12.0 *
                           static_cast<double>(std::abs(at.at("a") - 1) + std::abs(at.at("b") - 3) +
                                               std::abs(at.at("c") - 2)),
                 0, at);
  }

  /// The candidates in the order proposed, with the last two always pending.
  std::vector<size_t> search(const Strategy &strategy, uint64_t seed, size_t count) const {
    std::vector<Trial> trials = {run(0)};
    std::vector<size_t> order;
    while (order.size() < count) {
      std::span pending = std::span(order).subspan(trials.size() - 1);
      order.push_back(strategy.propose(History(space, trials, pending), seed));
      if (order.size() > 2)
        trials.push_back(run(order[trials.size() - 1]));
    }
    return order;
  }

  SearchSpace space{grid()};
};

TEST(Strategies, TryEachCandidateOnceAndFollowTheirSeed) {
  Bowl bowl;
  for (const Strategy &strategy : strategies()) {
    std::vector<size_t> order = bowl.search(strategy, 7, 60);
    std::set distinct(order.begin(), order.end());
    EXPECT_EQ(distinct.size(), 60) << strategy.name;
    EXPECT_FALSE(distinct.contains(0)) << strategy.name;
    EXPECT_EQ(order, bowl.search(strategy, 7, 60)) << strategy.name;
    EXPECT_EQ(order == bowl.search(strategy, 8, 60), strategy.name == "exhaustive");
  }
}

TEST(Strategies, ThoseThatLearnBeatRandomSearch) {
  Bowl bowl;
  auto totalGap = [&](std::string_view name) {
    double total = 0;
    for (uint64_t seed = 0; seed < 12; ++seed) {
      double best = INFINITY;
      for (size_t index : bowl.search(**strategyNamed(name), seed, 36))
        if (Trial trial = bowl.run(index); trial.hasTime())
          best = std::min(best, trial.timing.microseconds);
      total += best - 100;
    }
    return total;
  };
  for (const char *name : {"bayes", "ucb", "genetic"})
    EXPECT_LT(totalGap(name), totalGap("random")) << name;
}

TEST(History, NeverForgetsAFailure) {
  SearchSpace space({{{{"a", 1}}, 1}, {{{"a", 2}}, 3}, {{{"a", 3}}, 2}, {{{"a", 4}}, 1}});
  std::vector<Trial> trials = {timed(10), timed(1, 0, {{"a", 4}}), timed(2, 0, {{"gone", 1}})};
  EXPECT_EQ(History(space, trials, {}).seen.front().candidate, 3);
  trials.push_back({.config = {{"a", 4}}, .outcome = Outcome::Wrong});
  trials.push_back(trials[1]);
  History history(space, trials, {});
  EXPECT_EQ(history.seen.front().candidate, 0);
  EXPECT_EQ(history.open, (std::vector<size_t>{2, 1}));
}

} // namespace
} // namespace rx
