// Shows that the emulator's checks catch a mistake in each skeleton.
#include "../support/Testing.h"
#include "Toolchain.h"
#include "Variants.h"

namespace rx {
namespace {

struct Plant {
  /// Under codegen/device/skeletons.
  const char *file;
  /// The expression `right`, where it first follows `after`, becomes `wrong`.
  const char *after, *right, *wrong;
  /// The first variant of this case whose text has `mark` runs.
  const char *model, *mark;
  const char *fault;
};

constexpr const char *kBarrier = "arch::barrier()", *kNothing = "void()";
constexpr const char *kLdsRace = "since the last barrier", *kOverrun = "out of bounds";

constexpr const char *kGlobalRace = "gave another value";

constexpr Plant kPlants[] = {
    {"map.h", "for (Index i = first", "lesser(vectors, start + kPerBlock)",
     "lesser(vectors + 1, start + kPerBlock)", "map_odd", "map<", kOverrun},
    {"stencil.h", "stageBox", kBarrier, kNothing, "stencil_transpose", "stageBox<", kLdsRace},
    {"reduce.h", "void sweep", "first < kVectors % kSpan", "first <= kVectors % kSpan",
     "reduce_columns", "= Row<", kOverrun},
    {"reduce.h", "(e + 1) * kWaveStride", kBarrier, kNothing, "reduce_norm", "= Row<", kLdsRace},
    {"reduce.h", "bool leads", "exists && lane == 0", "lane == 0", "reduce_columns", "= Row<",
     kGlobalRace},
    {"team_row.h", "nextSlot += ", kBarrier, kNothing, "reduce_team", "TeamRow<", kLdsRace},
    {"team_row.h", "T own = ", "arch::thread() == 0", "arch::thread() == 0 && this->member != 1",
     "reduce_team", "TeamRow<", "no resident block will post"},
    {"scan.h", "T scanWaves", kBarrier, kNothing, "scan_rows", "Scan<", kLdsRace},
    {"indexed.h", "storeOne(positions + b", kBarrier, kNothing, "sort_short", "sortRows<",
     kLdsRace},
    {"indexed.h", "void mergeHalves", "item >= I64(Config::kRows) * Config::kKept",
     "item > I64(Config::kRows) * Config::kKept", "sort_merged", "mergeHalves<", kOverrun},
    {"contract.h", "product.template stage<", kBarrier, kNothing, "gemm", "TileProduct<", kLdsRace},
    {"contract.h", "repair(top, check);", kBarrier, kNothing, "gemm", "makeRepair<", kLdsRace},
    {"tile_loader.h", "void awaitTiles", kBarrier, kNothing, "gemm", "TileProduct<", kLdsRace},
    {"tile_product.h", "RhsLoader rhsLoader", "Tile::kRaggedColumns", "false", "gemm",
     "TileProduct<", kOverrun},
    {"patch_product.h", "T combineBlock", kBarrier, kNothing, "gemm", "PatchProduct<", kLdsRace},
    {"window.h", "fetch(0);", kBarrier, kNothing, "conv_strided_tf32", "WindowProduct<", kLdsRace},
    {"attention.h", "fetchKeys(1);", kBarrier, kNothing, "attention", "attend<", kLdsRace},
    {"attention_repair.h", "storeOne(shared + thread, value)", kBarrier, kNothing, "attention",
     "attend<", kLdsRace},
    {"thin_attention.h", "auto loaded", "stop - 1", "stop", "thin_attention", "ThinAttention<",
     kOverrun},
    {"recurrence.h", "weightsOf(f.weights, layer, pass, vector)", kBarrier, kNothing,
     "recurrence_lstm", "recur<", kLdsRace},
    {"recurrence.h", "Vec<float, Config::kStates> states;", "kGiven", "kGiven + 1",
     "recurrence_lstm", "recur<", "indexes an array"}};

/// Holds the number of the plant that is active, so that one build serves all.
constexpr const char *kSwitch = "RX_PLANT";

size_t findHeader(const std::string &skeletons, const Path &file) {
  Bytes header = orThrow(mapFile(Path(RX_SKELETONS) / file));
  return skeletons.find(header.view.substr(0, header.view.find('\n')));
}

void plantAll(std::string &skeletons) {
  for (const auto &file : std::filesystem::directory_iterator(RX_SKELETONS))
    EXPECT_NE(findHeader(skeletons, file), std::string::npos) << "no case reaches " << file;
  for (auto [number, plant] : llvm::enumerate(kPlants)) {
    size_t at = findHeader(skeletons, plant.file);
    for (const char *text : {plant.after, plant.right})
      at = skeletons.find(text, at);
    ASSERT_NE(at, std::string::npos) << plant.file << " has no '" << plant.right << "' there";
    skeletons.replace(at, strlen(plant.right),
                      toText("(atoi(getenv(\"", kSwitch, "\")) == ", number, " ? ", plant.wrong,
                             " : ", plant.right, ")"));
  }
}

Variant variantFor(const Plant &plant) {
  std::optional<Variant> found;
  forEachVariant(loadCase(plant.model, *findTarget("gfx942")), [&](Variant variant) {
    if (llvm::any_of(variant.configuredKernels(), [&](const EmittedKernel *kernel) {
          return StringRef(kernel->text).contains(plant.mark);
        }))
      found = std::move(variant);
    return !found;
  });
  if (!found)
    throw std::runtime_error(toText(plant.model, " does not reach ", plant.mark));
  return std::move(*found);
}

TEST(PlantedFaults, AreCaughtInEverySkeleton) {
  std::vector<Variant> variants;
  std::ranges::transform(kPlants, std::back_inserter(variants), variantFor);
  Batch batch(std::move(variants), plantAll);
  for (auto [number, plant] : llvm::enumerate(kPlants)) {
    SCOPED_TRACE(toText(plant.file, ": ", plant.right, " after ", plant.after));
    setenv(kSwitch, "-1", /*replace=*/1);
    EXPECT_TRUE(succeeds(batch.check(number)));
    setenv(kSwitch, toText(number).c_str(), /*replace=*/1);
    EXPECT_TRUE(failsWith(batch.check(number), plant.fault));
  }
}

TEST(PlantedFaults, AreCaughtWhereTheyLandInANeighbouringBuffer) {
  std::string source = emulatorHeader() + deviceHeaderText({"arch/gfx942.h"}) + R"(
RX_KERNEL(1, 1) copy(const float *from, const float *neighbour, float *to, rx::I64 index) {
  rx::storeOne(to, rx::loadOne(from + index));
}
RX_EXPORT(copy, 1))";
  Path library = orThrow(buildEmulatorLibrary(source, /*optimizes=*/false));
  std::shared_ptr<Device> device = orThrow(openEmulator("gfx942", {&library, 1}));
  Program program{.kernels = {{.name = "copy"}}};
  DeviceHandle function = orThrow(device->loadKernels(program)).front();
  std::array<float, 3> arena = {1, 2, 3};
  auto copy = [&](int64_t index) {
    KernelLaunch launch{program.kernels.data(), function.get(), /*blocks=*/1};
    for (float &buffer : arena)
      launch.arguments.push_back({reinterpret_cast<int64_t>(&buffer), sizeof buffer});
    launch.arguments.push_back({index});
    return device->launch(launch, nullptr);
  };
  EXPECT_TRUE(succeeds(copy(0)));
  EXPECT_EQ(arena, (std::array<float, 3>{1, 2, 1}));
  EXPECT_TRUE(failsWith(copy(1), kOverrun));
}

} // namespace
} // namespace rx
