#include "Partition.h"

#include <algorithm>
#include <bit>

namespace rx::ort {

/// Each holds the weights on the GPU.
constexpr size_t kMostVariants = 8;

Partition::Partition(Ort::ConstGraph graph, Ort::ConstNode fused, Settings settings)
    : OrtNodeComputeInfo{.ort_version_supported = ORT_API_VERSION}, subgraph(graph, fused),
      settings(std::move(settings)), poolClaim(this->settings.gpu->claimPool()) {
  CreateState = [](OrtNodeComputeInfo *, OrtNodeComputeContext *, void **state) -> OrtStatus * {
    *state = nullptr;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo *self, void *, OrtKernelContext *context) {
    return guarded([&] { static_cast<Partition *>(self)->run(Ort::KernelContext(context)); });
  };
  ReleaseState = [](OrtNodeComputeInfo *, void *) {};
}

void Partition::run(Ort::KernelContext context) {
  // ONNX Runtime also gives us nodes whose results nothing reads.
  if (subgraph.outputs.empty())
    return;
  std::vector<Shape> shapes;
  for (size_t i = 0; i < subgraph.inputs.size(); ++i)
    shapes.push_back(context.GetInput(i).GetTensorTypeAndShapeInfo().GetShape());

  // Runs share one stream, so a fault or a size would otherwise reach the wrong one.
  std::scoped_lock lock(mutex);
  auto found = std::ranges::find_if(variants, [&](auto &each) { return each->adaptTo(shapes); });
  if (found != variants.end()) {
    variants.splice(variants.begin(), variants, found);
  } else {
    variants.resize(std::min(variants.size(), kMostVariants - 1));
    variants.push_front(variantFor(shapes));
  }
  variants.front()->run(context);
}

std::unique_ptr<Variant> Partition::variantFor(const std::vector<Shape> &shapes) {
  if (!history.empty() && !std::ranges::equal(history[0], shapes, {}, &Shape::size, &Shape::size))
    history.clear();
  if (takesRanges)
    history.push_back(shapes);
  if (takesRanges && history.size() > 1) {
    Result<std::unique_ptr<Variant>> ranged = compileRanges();
    if (ranged && (*ranged)->adaptTo(shapes)) {
      variants.clear();
      return std::move(*ranged);
    }
    takesRanges = false;
    say(settings.logger, ORT_LOGGING_LEVEL_WARNING,
        "compiles each new shape on its own: " + (ranged ? "no range fits" : ranged.error()));
  }

  Result<std::unique_ptr<Variant>> fixed =
      compileVariant(subgraph, extentsOf(shapes), {}, settings);
  if (!fixed)
    return nestVariant(subgraph, shapes, fixed.error(), settings);
  if (!(*fixed)->adaptTo(shapes))
    throw std::logic_error("a package does not take the shapes that it was compiled for");
  say(settings.logger, ORT_LOGGING_LEVEL_INFO,
      toText("compiled ", subgraph.nodes.size(), " nodes"));
  return std::move(*fixed);
}

Result<std::unique_ptr<Variant>> Partition::compileRanges() const {
  // Axes that have always been equal share a dimension.
  std::map<std::vector<uint64_t>, std::string> dimensions;
  std::vector<std::string> flags;
  Subgraph::Extents extents = extentsOf(history.back());
  for (size_t input = 0; input < extents.size(); ++input)
    for (size_t axis = 0; axis < extents[input].size(); ++axis) {
      std::vector<uint64_t> seen;
      for (const std::vector<Shape> &shapes : history)
        seen.push_back(shapes[input][axis]);
      auto [least, most] = std::ranges::minmax(seen);
      if (least == most)
        continue;
      auto [named, isNew] = dimensions.try_emplace(seen, toText('d', dimensions.size()));
      if (isNew)
        flags.push_back(
            toText("--dim=", named->second, '=', std::bit_floor(least), "..", std::bit_ceil(most)));
      extents[input][axis] = named->second;
    }
  std::unique_ptr<Variant> variant = RX_TRY(compileVariant(subgraph, extents, flags, settings));
  say(settings.logger, ORT_LOGGING_LEVEL_INFO,
      toText("compiled ", subgraph.nodes.size(), " nodes with ", listOf(flags, std::identity())));
  return variant;
}

} // namespace rx::ort
