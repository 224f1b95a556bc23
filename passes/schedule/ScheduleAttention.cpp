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
  // AMD has no such instruction, so results must be able to tell these kernels apart.
  if (target.groupMatrix && shape.halves != 0)
    kernel.setLabel((kernel.getLabel() + "_wgmma").str());
  return {{{"tile_rows", tiles->rows},
           {"tile_keys", tiles->keys},
           {"tile_depth", tiles->depth},
           {"tile_columns", tiles->columns},
           {"fragments", tiles->fragments},
           {"passes", tiles->passes},
           {"key_run", tiles->keyRun},
           {"key_stride", tiles->keyStride},
           {"stages", tiles->stages},
           {"alternates", tiles->alternates},
           {"splits_late", tiles->splitsLate},
           {"residents", tiles->residents},
           {"lds_bytes", tiles->ldsBytes},
           {"depth_width", std::gcd(shape.depth, 4)},
           {"score_width", std::gcd(shape.keys, 4)},
           {"width", std::gcd(shape.columns, 4)}},
          static_cast<int64_t>(tiles->waves) * target.waveSize,
          tiles->blocks(shape)};
}

} // namespace rx
