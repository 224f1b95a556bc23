// sum over o, k of x[f(o, k)] w[k]  =>  sum over u of x[u] (sum of w[k] where f(o, k) = u)
//
// The half of law 1 that serves convolutions. A pool after one becomes one wider kernel, and the
// phases of a transposed convolution become one contraction. Where a whole axis is summed, the
// positions away from its ends all meet the same taps, so x is first summed over them, in one pass.
//
// Holds when each axis of x has its own summed dimensions, and no guard but the bounds of x ties
// a summed dimension to a kept one. Every position of the merged window must be read by some
// product: a zero weight there would turn an unrelated infinity into NaN.
// Law 1 prices this against summing the windows of x.

#include "Product.h"

#include "rx/Analysis/Relayout.h"

#include <map>

namespace rx::algebra {
namespace {

constexpr int64_t kMaxTable = 1 << 16, kMaxPeriod = 16;

/// How one product reads one axis of its data.
struct AxisFootprint {
  /// The summed dimensions of this axis that the weights vary along. A tap is a point of them.
  Shape tapDims;
  /// For each offset from the axis's base, the taps that multiply it.
  std::map<int64_t, SmallVector<int64_t>> taps;
};

struct Footprint {
  const Product *product;
  /// For each axis of the data, the part of its index that the kept dimensions give.
  Indices bases;
  SmallVector<AxisFootprint> axes;
  Indices resultGuard;
  Read weights;
  /// The summed dimensions that the data does not vary along.
  DimSet onlyWeights;
  bool slides = false;
};

/// The offsets `first + step * i` for `i < count`. From `head` on, `repeats` runs of `period`
/// meet the same taps and are summed into one run. A class is what remains: a sum, or one offset.
struct Window {
  int64_t first = 0, step = 1, count = 1;
  int64_t head = 0, period = 1, repeats = 1;

  int64_t saved() const { return (repeats - 1) * period; }
  int64_t classes() const { return count - saved(); }
  int64_t offsetOf(int64_t cls) const {
    return first + step * (cls < head + period ? cls : cls + saved());
  }
};

std::optional<Footprint> footprintOf(const Product &product) {
  const Domain &domain = product.domain;
  DimSet kept = domain.keptDims(), reduced = domain.reducedDims();
  Footprint print{.product = &product, .weights = product.weights, .onlyWeights = reduced};
  Indices offsets, bounds;
  SmallVector<DimSet> axisDims;
  for (auto [index, extent] : llvm::zip_equal(product.data.indices, shapeOf(product.data.source))) {
    LinearForm offset = LinearForm::of(index), base;
    for (LinearForm::Term term : offset.terms)
      if (!domain.dimsOf(term.atom).anyCommon(reduced))
        base.terms.push_back(term);
    offset.add(base, -1);
    print.bases.push_back(base.toExpr(domain.context));
    offsets.push_back(offset.toExpr(domain.context));
    axisDims.push_back(domain.dimsOf(offsets.back()));
    if (axisDims.back().test(print.onlyWeights))
      return std::nullopt;
    print.onlyWeights.reset(axisDims.back());
    print.slides |= axisDims.back().count() > 1;
    bounds.append(domain.boundsOf(index, extent));
  }

  SmallVector<Indices> axisGuards(offsets.size());
  for (AffineExpr condition : llvm::concat<const AffineExpr>(product.guard, product.data.guard)) {
    DimSet dims = domain.dimsOf(condition);
    DimSet *axis = llvm::find_if(axisDims, [&](const DimSet &own) { return !dims.test(own); });
    if (axis != axisDims.end())
      axisGuards[axis - axisDims.begin()].push_back(condition);
    else if (llvm::is_contained(bounds, condition))
      continue;
    else if (!dims.test(kept))
      print.resultGuard.push_back(condition);
    else if (!dims.test(print.onlyWeights))
      print.weights.guard.push_back(condition);
    else
      return std::nullopt;
  }
  if (!product.guard.empty())
    print.weights = domain.clip(print.weights);

  for (auto [offset, dims, guard] : llvm::zip_equal(offsets, axisDims, axisGuards)) {
    AxisFootprint &axis = print.axes.emplace_back();
    axis.tapDims = listOf(dims & domain.dimsOf(print.weights));
    bool isSmall = domain.forEachPoint(dims, guard, [&](ArrayRef<int64_t> point) {
      int64_t tap = 0;
      for (int64_t dim : axis.tapDims)
        tap = tap * domain.extents[dim] + point[dim];
      axis.taps[evaluateAt(offset, point)].push_back(tap);
    });
    if (!isSmall || axis.taps.empty())
      return std::nullopt;
    for (auto &[position, taps] : axis.taps)
      llvm::sort(taps);
  }
  return print;
}

/// The sum of products that read one tensor from the same bases.
class MergedProduct {
public:
  MergedProduct(TensorBuilder &builder, ArrayRef<Footprint> prints)
      : builder(builder), prints(prints), source(prints[0].product->data.source),
        domain(prints[0].product->domain) {
    domain.extents.truncate(domain.kept);
  }

  /// Null if the windows do not merge.
  Value build() {
    for (int64_t axis : llvm::seq(rankOf(source)))
      if (!addWindow(axis))
        return {};
    if (!coversEveryClass())
      return {};

    DimSet varying(domain.kept);
    for (const Footprint &print : prints)
      varying |= print.product->domain.dimsOf(print.weights);
    varying.resize(domain.kept);
    Shape weightDims = listOf(varying);

    Read data{sumRepeats()}, weights;
    for (int64_t dim : weightDims)
      weights.indices.push_back(builder.dim(dim));
    for (auto [window, base] : llvm::zip_equal(windows, prints[0].bases)) {
      AffineExpr cls = domain.addDim(window.classes());
      weights.indices.push_back(cls);
      data.indices.push_back(window.repeats > 1 ? cls : base + cls * window.step + window.first);
    }
    for (const Footprint &print : prints) {
      Value part = weightsByClass(print, weightDims);
      weights.source = weights.source ? builder.make<arith::AddFOp>(weights.source, part) : part;
    }
    Compact sum =
        buildContraction(builder, domain, domain.clip(data), weights, domain.reducedDims());
    return domain.spread(builder, sum.value, sum.axes, prints[0].resultGuard);
  }

private:
  static ArrayRef<int64_t> tapsAt(const AxisFootprint &axis, int64_t offset) {
    auto found = axis.taps.find(offset);
    return found == axis.taps.end() ? ArrayRef<int64_t>() : ArrayRef(found->second);
  }

  bool addWindow(int64_t axis) {
    SmallVector<int64_t> offsets;
    for (const Footprint &print : prints)
      llvm::append_range(offsets, llvm::make_first_range(print.axes[axis].taps));
    llvm::sort(offsets);
    offsets.erase(llvm::unique(offsets), offsets.end());
    Window window{offsets[0], offsets.size() > 1 ? offsets[1] - offsets[0] : 1,
                  std::ssize(offsets)};
    for (int64_t i : llvm::seq(window.count))
      if (offsets[i] != window.offsetOf(i))
        return false;
    if (isa<AffineConstantExpr>(prints[0].bases[axis]))
      window = withLongestRepeat(window, axis);
    windows.push_back(window);
    return llvm::all_of(prints, [&](const Footprint &print) {
      return isIdentity(print, axis) || tapCountOf(print, axis) * window.classes() <= kMaxTable;
    });
  }

  Window withLongestRepeat(const Window &plain, int64_t axis) const {
    Window best = plain;
    for (int64_t period = 1; period <= kMaxPeriod; ++period) {
      int64_t head = 0;
      for (int64_t i = 0; i + period < plain.count; ++i) {
        bool repeats = llvm::all_of(prints, [&](const Footprint &print) {
          return tapsAt(print.axes[axis], plain.offsetOf(i)) ==
                 tapsAt(print.axes[axis], plain.offsetOf(i + period));
        });
        if (!repeats)
          head = i + 1;
        Window run{plain.first, plain.step, plain.count, head, period, (i + 1 - head) / period + 1};
        if (run.saved() > best.saved())
          best = run;
      }
    }
    return best.saved() >= best.classes() ? best : plain;
  }

  bool coversEveryClass() const {
    Domain grid{domain.context, {}, 0};
    Shape partial;
    for (auto [axis, window] : llvm::enumerate(windows))
      if (llvm::any_of(prints, [&](const Footprint &print) {
            return std::ssize(print.axes[axis].taps) < window.count;
          })) {
        partial.push_back(static_cast<int64_t>(axis));
        grid.addDim(window.classes());
      }
    bool covers = true;
    bool isSmall = grid.forEachPoint(grid.reducedDims(), {}, [&](ArrayRef<int64_t> classes) {
      covers &= llvm::any_of(prints, [&](const Footprint &print) {
        return llvm::all_of(llvm::zip_equal(partial, classes), [&](auto entry) {
          auto [axis, cls] = entry;
          return !tapsAt(print.axes[axis], windows[axis].offsetOf(cls)).empty();
        });
      });
    });
    return isSmall && covers;
  }

  static int64_t tapCountOf(const Footprint &print, int64_t axis) {
    return countOf(print.product->domain.extentsOf(print.axes[axis].tapDims));
  }

  bool isIdentity(const Footprint &print, int64_t axis) const {
    const Window &window = windows[axis];
    return tapCountOf(print, axis) == window.classes() &&
           llvm::all_of(llvm::seq(window.classes()), [&](int64_t cls) {
             return tapsAt(print.axes[axis], window.offsetOf(cls)) == ArrayRef(cls);
           });
  }

  /// How often each class meets each tap.
  Value countTable(const Footprint &print, int64_t axis) {
    int64_t classes = windows[axis].classes(), taps = tapCountOf(print, axis);
    SmallVector<double> counts(classes * taps);
    for (int64_t cls : llvm::seq(classes))
      for (int64_t tap : tapsAt(print.axes[axis], windows[axis].offsetOf(cls)))
        ++counts[cls * taps + tap];
    auto elements = llvm::map_to_vector(counts, [&](double count) -> Attribute {
      return builder.scalar(elementOf(source), count);
    });
    auto type = RankedTensorType::get({classes, taps}, elementOf(source));
    return builder.make<arith::ConstantOp>(DenseElementsAttr::get(type, elements));
  }

  /// The weights of `print`, with axes `keptDims` and then the classes of each window.
  Value weightsByClass(const Footprint &print, ArrayRef<int64_t> keptDims) {
    const Domain &own = print.product->domain;
    Shape dims(keptDims), shape = own.extentsOf(keptDims);
    for (int64_t axis : llvm::seq(rankOf(source))) {
      dims.append(print.axes[axis].tapDims);
      shape.push_back(tapCountOf(print, axis));
    }
    Value weights =
        builder.reshape(buildSum(builder, own, print.weights, dims, print.onlyWeights), shape);
    int64_t rank = std::ssize(shape);
    for (int64_t axis : llvm::seq(rankOf(source))) {
      if (isIdentity(print, axis))
        continue;
      int64_t label = std::ssize(keptDims) + axis;
      auto labels = llvm::to_vector(llvm::seq(rank));
      labels[label] = rank;
      weights = builder.contract(weights, labels, countTable(print, axis), {label, rank}, rank);
    }
    return weights;
  }

  /// `data` with the repeated runs of the windows of `axes` summed, and their ends left out.
  Value sumRuns(Value data, ArrayRef<int64_t> axes) {
    Domain runs = Domain::of(data);
    for (int64_t axis : axes)
      runs.extents[axis] = windows[axis].period;
    Read read = runs.readAll(data);
    for (int64_t axis : axes) {
      const Window &window = windows[axis];
      AffineExpr position = runs.addDim(window.repeats) * window.period + read.indices[axis];
      read.indices[axis] = position * window.step + window.offsetOf(window.head);
    }
    return buildSum(builder, runs, runs.clip(read), listOf(runs.keptDims()), runs.reducedDims());
  }

  /// The source, with each axis that has repeats summed into its classes.
  Value sumRepeats() {
    Shape whole, withEnds;
    for (auto [axis, window] : llvm::enumerate(windows))
      if (window.repeats > 1)
        (window.classes() == window.period ? whole : withEnds)
            .push_back(static_cast<int64_t>(axis));
    Value data = sumRuns(source, whole);
    for (int64_t axis : withEnds) {
      const Window &window = windows[axis];
      SmallVector<Value> parts;
      auto addEnd = [&](int64_t from, int64_t to) {
        if (from == to)
          return;
        Domain end = Domain::of(data);
        end.extents[axis] = to - from;
        Read read = end.readAll(data);
        read.indices[axis] = read.indices[axis] * window.step + window.offsetOf(from);
        parts.push_back(end.build(builder, end.clip(read), listOf(end.keptDims())));
      };
      addEnd(0, window.head);
      parts.push_back(sumRuns(data, axis));
      addEnd(window.head + window.period, window.classes());
      data = buildConcat(builder, parts, axis);
    }
    return data;
  }

  TensorBuilder &builder;
  ArrayRef<Footprint> prints;
  Value source;
  Domain domain;
  SmallVector<Window> windows;
};

} // namespace

SmallVector<Value> mergeWindows(TensorBuilder &builder, Graph &graph,
                                SmallVectorImpl<Product> &products) {
  std::vector<SmallVector<Footprint, 1>> groups;
  SmallVector<Product, 1> unmerged;
  for (const Product &product : products) {
    std::optional<Footprint> print =
        graph.isConstant(product.weights.source) ? footprintOf(product) : std::nullopt;
    if (!print) {
      unmerged.push_back(product);
      continue;
    }
    auto group = llvm::find_if(groups, [&](ArrayRef<Footprint> members) {
      return members[0].product->data.source == product.data.source &&
             members[0].bases == print->bases && members[0].resultGuard == print->resultGuard;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(std::move(*print));
  }
  SmallVector<Value> sums;
  for (ArrayRef<Footprint> group : groups) {
    if (Value sum =
            group.size() > 1 || group[0].slides ? MergedProduct(builder, group).build() : Value())
      sums.push_back(sum);
    else
      for (const Footprint &print : group)
        unmerged.push_back(*print.product);
  }
  products = std::move(unmerged);
  return sums;
}

} // namespace rx::algebra
