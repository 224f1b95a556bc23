// Runs points of the tuning spaces on the emulator. docs/emulator.md explains the settings.
#include "../support/Testing.h"
#include "Variants.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SaveAndRestore.h"

#include <set>

namespace rx {
namespace {

constexpr size_t kVariantsPerBatch = 64;

/// What a kernel's text has, for each skeleton and main loop, and for points that only some sizes
/// allow.
constexpr const char *kEntries[] = {
    "map<",           "stageBox<",     "= Row<",          "TeamRow<",     "Scan<",
    "sortRows<",      "mergeHalves<",  "combineUpdates<", "lastUpdate<",  "TileProduct<",
    "Spans<",         "PatchProduct<", "WindowProduct<",  "finishCells(", "attend<",
    "ThinAttention<", "recur<",        "kLaps = 2",       "kBand = 4",    "kResidents = 2"};

std::string settingOr(const char *name, const char *usual) {
  const char *text = std::getenv(name);
  return text ? text : usual;
}

class Sweep : public testing::TestWithParam<const char *> {
protected:
  void add(Variant variant) {
    for (const EmittedKernel *kernel : variant.configuredKernels())
      for (const char *entry : kEntries)
        if (StringRef(kernel->text).contains(entry))
          points[entry].insert(
              llvm::hash_value(llvm::join(llvm::split(kernel->text, kernel->name), "")));
    waiting.push_back(std::move(variant));
    if (waiting.size() == kVariantsPerBatch)
      runWaiting();
  }

  void runWaiting() {
    if (waiting.empty())
      return;
    Batch batch(std::exchange(waiting, {}));
    for (auto [index, variant] : llvm::enumerate(batch.variants))
      EXPECT_TRUE(succeeds(batch.check(index))) << variant.configs;
  }

  /// All variants of a case, or so many random ones.
  void addCase(const std::string &name, const Target &target, const std::string &draws) {
    std::shared_ptr<Model> model = loadCase(name, target);
    std::string title = toText(name, " on ", target.processors, " processors");
    auto addNamed = [&](Variant variant) {
      variant.configs.insert(0, toText("\n", title, '\n'));
      add(std::move(variant));
      return true;
    };
    if (draws == "all") {
      std::cout << "Sweeping " << title << std::endl;
      forEachVariant(model, addNamed);
    } else {
      for (int draw = std::stoi(draws); draw > 0; --draw)
        addNamed(drawVariant(model, random));
    }
  }

  std::mt19937_64 random{std::stoull(settingOr("RX_SPACE_SEED", "0"))};
  std::vector<Variant> waiting;
  /// Digests of the kernels that have run, by entry.
  std::map<std::string, std::set<size_t>> points;
};

TEST_P(Sweep, FindsOnlyRightKernels) {
  std::string draws = settingOr("RX_SPACE_DRAWS", "1"), cases = settingOr("RX_SPACE_CASES", "");
  const Target &target = *findTarget(GetParam());
  for (const std::string &name : llvm::make_first_range(skeletonCases())) {
    if (!cases.empty() && !llvm::Regex(cases).match(name))
      continue;
    addCase(name, target, draws);
    if (name.starts_with("gemm") || name.starts_with("conv")) {
      // Block orders, and stages that leave room for more blocks, need more blocks than processors.
      llvm::SaveAndRestore few(const_cast<Target &>(target).processors, 2);
      addCase(name, target, draws);
    }
  }
  runWaiting();
  ASSERT_FALSE(points.empty());
  for (const char *entry : kEntries) {
    std::cout << StringRef(entry).trim("= <(").str() << ": " << points[entry].size() << " points\n";
    if (draws == "all" && cases.empty())
      EXPECT_FALSE(points[entry].empty()) << "no case reaches " << entry;
  }
}

INSTANTIATE_TEST_SUITE_P(, Sweep, testing::Values("gfx942", "gfx1100"),
                         [](const auto &info) { return info.param; });
INSTANTIATE_TEST_SUITE_P(DISABLED_Other, Sweep, testing::Values("gfx950", "gfx1201", "sm_90"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace rx
