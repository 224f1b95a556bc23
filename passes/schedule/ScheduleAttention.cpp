#include "../attention/ThinTiles.h"
#include "Schedule.h"
#include "rx/Passes/Spills.h"

namespace rx {
namespace {

/// Each of these is slow to compile.
constexpr size_t kMostTiles = 64;

Parameters describe(const AttentionTiles &tiles) {
  return {{"waves", tiles.waves},    {"fragments", tiles.fragments},
          {"tile_keys", tiles.keys}, {"tile_columns", tiles.columns},
          {"stages", tiles.stages},  {"alternates", tiles.alternates},
          {"passes", tiles.passes},  {"residents", tiles.residents}};
}

Likeness likenessOf(const AttentionTiles &tiles) { return {tiles.waves, {tiles.rows, tiles.keys}}; }

SmallVector<AxisWalk> walksOf(int64_t tileRows) {
  return {{.axis = 0}, {.axis = 1, .span = tileRows, .onlyShortens = true}};
}

Schedule scheduleOf(const Target &target, const AttentionShape &shape,
                    const AttentionTiles &tiles) {
  Schedule schedule{{{"tile_rows", tiles.rows},
                     {"tile_keys", tiles.keys},
                     {"tile_depth", tiles.depth},
                     {"tile_columns", tiles.columns},
                     {"fragments", tiles.fragments},
                     {"passes", tiles.passes},
                     {"key_run", tiles.keyRun},
                     {"key_stride", tiles.keyStride},
                     {"stages", tiles.stages},
                     {"alternates", tiles.alternates},
                     {"splits_late", tiles.splitsLate},
                     {"exact_halves", shape.isExact()},
                     {"residents", tiles.residents},
                     {"lds_bytes", tiles.ldsBytes},
                     {"depth_width", std::gcd(shape.depth, 4)},
                     {"score_width", std::gcd(shape.keys, 4)},
                     {"width", std::gcd(shape.columns, 4)}},
                    static_cast<int64_t>(tiles.waves) * target.waveSize,
                    tiles.blocks(shape)};
  schedule.walks = walksOf(tiles.rows);
  schedule.usesGroupMatrix = target.groupMatrix && shape.halves != 0;
  schedule.model = [&target, shape, tiles](int64_t residents) {
    AttentionTiles actual = tiles;
    actual.residents = residents > 0 ? static_cast<int>(residents) : tiles.residents;
    return modelSeconds(target, shape, actual);
  };
  return schedule;
}

void scheduleThin(const Target &target, const AttentionShape &shape, Space &space) {
  std::vector<ThinTiles> rows = listThinTiles(target, shape);
  if (rows.empty())
    return;
  auto describe = [](const ThinTiles &tiles) -> Parameters {
    return {{"splits", tiles.splits},
            {"tile_rows", tiles.rows},
            {"threads", tiles.threads},
            {"unroll", tiles.unroll}};
  };
  rows.resize(std::min(rows.size(), kMostTiles));
  space.explore(kMostTiles, [&](Choices &choices) {
    ThinTiles tiles = choices.pickRow(rows, describe);
    Schedule schedule{{{"tile_rows", tiles.rows},
                       {"key_lanes", tiles.lanes},
                       {"unroll", tiles.unroll},
                       {"splits", tiles.splits},
                       {"lds_bytes", tiles.ldsBytes(shape, target)},
                       {"depth_width", tiles.depthWidth},
                       {"value_width", tiles.valueWidth},
                       {"width", 1}},
                      tiles.threads,
                      tiles.groups(shape) * tiles.splits};
    schedule.walks = walksOf(tiles.rows);
    schedule.model = [&target, shape, tiles](int64_t) {
      return modelSeconds(target, shape, tiles);
    };
    return schedule;
  });
}

} // namespace

void scheduleAttention(KernelOp kernel, const Target &target, Space &space) {
  AttentionOp op = *kernel.getBody()->getOps<AttentionOp>().begin();
  AttentionShape shape = AttentionShape::of(op);
  shape.spareRegisters = spareRegistersOf(kernel);
  if (op.getThin())
    return scheduleThin(target, shape, space);
  std::optional<AttentionTiles> best = chooseTiles(target, shape);
  if (!best)
    return;
  std::vector<AttentionTiles> rows =
      space.rowsOf(*best, [&] { return listTiles(target, shape); }, kMostTiles, likenessOf);
  space.explore(kMostTiles, [&](Choices &choices) {
    return scheduleOf(target, shape, choices.pickRow(rows, describe));
  });
}

} // namespace rx
