#include "../attention/AttentionTiles.h"
#include "Schedule.h"
#include "rx/Passes/Spills.h"

namespace rx {

Schedule scheduleAttention(KernelOp kernel, const Target &target) {
  AttentionShape shape = AttentionShape::of(*kernel.getBody()->getOps<AttentionOp>().begin());
  shape.spareRegisters = spareRegistersOf(kernel);
  std::optional<AttentionTiles> tiles = chooseTiles(target, shape);
  if (!tiles)
    return {};
  bool isGroup = target.groupMatrix && shape.halves != 0;
  // AMD has no such instruction, so results must be able to tell these kernels apart.
  if (isGroup)
    kernel.setLabel((kernel.getLabel() + "_wgmma").str());
  // The neighbouring columns that a lane holds.
  int64_t run = isGroup ? 2 : 4;
  return {{{"tile_rows", tiles->rows},
           {"tile_keys", tiles->keys},
           {"tile_depth", tiles->depth},
           {"tile_columns", tiles->columns},
           {"fragments", tiles->fragments},
           {"passes", tiles->passes},
           {"key_run", tiles->keyRun},
           {"key_stride", tiles->keyStride},
           {"key_stages", tiles->keyStages},
           {"value_stages", tiles->valueStages},
           {"residents", tiles->residents},
           {"lds_bytes", tiles->ldsBytes},
           {"query_width", std::gcd(shape.depth, run)},
           {"key_width", std::gcd(shape.depth, 4)},
           {"score_width", std::gcd(shape.keys, run)},
           {"width", std::gcd(shape.columns, run)}},
          static_cast<int64_t>(tiles->waves) * target.waveSize,
          tiles->blocks(shape)};
}

} // namespace rx
