// Runs the tuner's strategies on recorded timings, and prints as JSON how far each is from the best
// candidate: by strategy, layer and number of trials, the geometric mean over the seeds.
#include "rx/Support/Files.h"
#include "rx/Tune/Strategy.h"

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <cmath>
#include <iostream>

namespace {
using namespace rx;
using Json = nlohmann::ordered_json;

struct Recording {
  /// The first row is the untuned candidate, whose settings a recording leaves out.
  explicit Recording(const Json &layer) {
    for (const Json &row : layer.at("candidates")) {
      Trial trial{.outcome = row[2].is_null() ? Outcome::NotBuilt : Outcome::Right};
      for (size_t i = 0; i < row[0].size(); ++i)
        if (!row[0][i].is_null())
          trial.config[layer.at("parameters")[i]] = row[0][i];
      if (trial.hasTime()) {
        trial.timing = {row[2], row[3]};
        best = std::min(best, trial.timing.microseconds);
      }
      candidates.push_back({trial.config, row[1]});
      trials.push_back(trial);
    }
  }

  std::vector<Candidate> candidates;
  std::vector<Trial> trials;
  double best = INFINITY;
};

/// Adds to `sums` the logarithm of the best time found over the best there is, after each trial.
void replay(const Recording &recording, const Strategy &strategy, uint64_t seed, size_t jobs,
            std::vector<double> &sums) {
  SearchSpace space(recording.candidates);
  std::vector<Trial> made = {recording.trials.front()};
  std::vector<size_t> pending;
  for (double &sum : sums) {
    size_t leader = History(space, made, pending).seen.front().candidate;
    sum += std::log(recording.trials[leader].timing.microseconds / recording.best);
    while (pending.size() < jobs && made.size() + pending.size() < space.size())
      pending.push_back(strategy.propose(History(space, made, pending), seed));
    if (!pending.empty()) {
      made.push_back(recording.trials[pending.front()]);
      pending.erase(pending.begin());
    }
  }
}

} // namespace

int main(int argc, char **argv) try {
  CLI::App app("Replays recorded timings to the tuner's strategies.");
  std::string path;
  size_t seeds = 50, trials = 60, jobs = 1;
  app.add_option("recording", path)->required()->check(CLI::ExistingFile);
  app.add_option("--seeds", seeds)->check(CLI::PositiveNumber);
  app.add_option("--trials", trials);
  app.add_option("--jobs", jobs, "Candidates proposed before the first of them is timed")
      ->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  Json layers = Json::parse(mapFile(path).value().view).at("layers"), curves;
  for (const auto &entry : layers.items()) {
    Recording recording(entry.value());
    for (const Strategy &strategy : strategies()) {
      std::vector<double> sums(trials + 1);
      for (uint64_t seed = 0; seed < seeds; ++seed)
        replay(recording, strategy, seed, jobs, sums);
      for (double sum : sums)
        curves[strategy.name][entry.key()].push_back(std::exp(sum / static_cast<double>(seeds)));
    }
  }
  std::cout << curves << '\n';
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 2;
}
