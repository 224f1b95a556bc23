// A Gaussian process learns by how much the cost model is off, and the candidate with the greatest
// expected improvement goes next. Times are logarithms.
#include "Strategies.h"

#include <Eigen/Cholesky>

#include <numbers>

namespace rx {
namespace {

/// How much of a modelled difference is expected to be real, and the doubt in that.
constexpr double kTrustInModel = 0.7, kDoubtInModel = 0.4;
/// Standard deviations: of what near candidates share, and of what is a candidate's own.
constexpr double kShared = 0.2, kOwn = 0.03;
/// The distance over which likeness falls by e.
constexpr double kReach = 3;
/// Nothing counts as slower than this beside the best, so that a disaster does not hide its
/// neighbours.
constexpr double kWorst = 0.7;

double covariance(const SearchSpace &space, size_t a, size_t b) {
  return kShared * kShared *
             (1 + std::exp(-SearchSpace::distance(space.pointOf(a), space.pointOf(b)) / kReach)) +
         kDoubtInModel * kDoubtInModel * space.modelledSlowdown(a) * space.modelledSlowdown(b) +
         (a == b ? kOwn * kOwn : 0);
}

double expectedImprovement(double gain, double deviation) {
  double z = gain / deviation;
  return gain * std::erfc(-z / std::numbers::sqrt2) / 2 +
         deviation * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
}

} // namespace

size_t chooseByBayes(const History &history, std::mt19937_64 &generator) {
  const SearchSpace &space = history.space;
  auto prior = [&](size_t candidate) { return kTrustInModel * space.modelledSlowdown(candidate); };
  double best = history.seen.empty() ? 0 : history.seen.front().slowdown.value_or(0);

  // Pending candidates come last. They lessen the doubt around them, and leave the mean alone.
  std::vector<size_t> known;
  Eigen::VectorXd residuals(history.seen.size());
  for (const auto &[candidate, reward, slowdown] : history.seen) {
    residuals[std::ssize(known)] =
        std::min(slowdown.value_or(INFINITY), best + kWorst) - prior(candidate);
    known.push_back(candidate);
  }
  known.insert(known.end(), history.pending.begin(), history.pending.end());
  auto between = [&](const std::vector<size_t> &rows, const std::vector<size_t> &columns) {
    Eigen::MatrixXd matrix(rows.size(), columns.size());
    for (Eigen::Index row = 0; row < matrix.rows(); ++row)
      for (Eigen::Index column = 0; column < matrix.cols(); ++column)
        matrix(row, column) = covariance(space, rows[row], columns[column]);
    return matrix;
  };
  Eigen::MatrixXd lower = between(known, known).llt().matrixL();
  Eigen::MatrixXd whitened =
      lower.triangularView<Eigen::Lower>().solve(between(known, history.open));
  Eigen::Index seen = residuals.size();
  lower.topLeftCorner(seen, seen).triangularView<Eigen::Lower>().solveInPlace(residuals);

  std::uniform_real_distribution<double> noise(1, 1.1);
  std::pair<double, size_t> chosen(-INFINITY, 0);
  for (Eigen::Index column = 0; size_t candidate : history.open) {
    auto weights = whitened.col(column++);
    double mean = prior(candidate) + weights.head(seen).dot(residuals);
    double variance = covariance(space, candidate, candidate) - weights.squaredNorm();
    double deviation = std::sqrt(std::max(variance, kOwn * kOwn));
    chosen = std::max(chosen,
                      {expectedImprovement(best - mean, deviation) * noise(generator), candidate});
  }
  return chosen.second;
}

} // namespace rx
