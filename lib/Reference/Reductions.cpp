#include "Source.h"

namespace rx::reference {
namespace {

/// The offset in `shape` of each point of `axes`, with the last of them moving fastest.
Column offsetsAlong(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  Column offsets{0};
  for (int64_t axis : axes) {
    int64_t stride = countOf(shape.drop_front(axis + 1));
    Column finer;
    finer.reserve(offsets.size() * shape[axis]);
    for (int64_t offset : offsets)
      for (int64_t index = 0; index < shape[axis]; ++index)
        finer.push_back(offset + index * stride);
    offsets = std::move(finer);
  }
  return offsets;
}

/// Calls `visit(row, value)` for the element at each `start + rows[row] + column`, row by row.
template <class T, class Visit>
void visitGrid(const Source &source, int64_t start, ArrayRef<int64_t> rows,
               ArrayRef<int64_t> columns, Visit visit) {
  Column offsets, owners;
  std::array<T, kBatch> values;
  auto flush = [&] {
    source.read(offsets, values.data());
    for (size_t i = 0; i < offsets.size(); ++i)
      visit(owners[i], values[i]);
    offsets.clear();
    owners.clear();
  };
  for (int64_t row = 0; row < std::ssize(rows); ++row)
    for (int64_t column : columns) {
      offsets.push_back(start + rows[row] + column);
      owners.push_back(row);
      if (offsets.size() == kBatch)
        flush();
    }
  flush();
}

/// Calls `body.operator()<Cell, Number>()`, where sums of `Cell`s are computed in `Number`.
template <class Body>
void withNumberType(Tensor &result, bool plainFloat32, Body body) {
  Type element = result.type.getElementType();
  if (!result.isFloat())
    body.template operator()<int64_t, uint64_t>();
  else if (plainFloat32 && !element.isF64())
    body.template operator()<double, float>();
  else
    body.template operator()<double, double>();
  unsigned bits = element.getIntOrFloatBitWidth();
  for (int64_t &value : result.ints)
    value = wrapTo(bits, value);
}

/// One operand of a contraction, as a stack of matrices.
struct Factor {
  const Source *source;
  Column batches, rows, terms;
  /// What each row adds to an offset in the result.
  Column resultRows;

  template <class Cell, class Number>
  std::vector<Number> load(size_t batch, ArrayRef<int64_t> outer, ArrayRef<int64_t> inner) const {
    std::vector<Number> block;
    block.reserve(outer.size() * inner.size());
    visitGrid<Cell>(*source, batches[batch], outer, inner,
                    [&](int64_t, Cell value) { block.push_back(static_cast<Number>(value)); });
    return block;
  }
};

template <class Number>
std::vector<Number> multiply(const std::vector<Number> &a, const std::vector<Number> &b,
                             size_t rows, size_t terms, size_t columns) {
  std::vector<Number> sums(rows * columns);
  for (size_t k = 0; k < terms; ++k)
    for (size_t row = 0; row < rows; ++row) {
      Number factor = a[row * terms + k], *sum = &sums[row * columns];
      const Number *other = &b[k * columns];
      for (size_t column = 0; column < columns; ++column)
        sum[column] += factor * other[column];
    }
  return sums;
}

/// Holds a panel of `b` while a few rows of `a` at a time pass by.
template <class Cell, class Number>
void multiplyFactors(const Factor &a, const Factor &b, const Column &resultBatches, Cell *result) {
  constexpr size_t kPanelElements = 1 << 24, kRows = 16;
  size_t terms = a.terms.size();
  size_t width = std::max<size_t>(1, kPanelElements / std::max<size_t>(1, terms));
  for (size_t batch = 0; batch < resultBatches.size(); ++batch)
    for (size_t left = 0; left < b.rows.size(); left += width) {
      ArrayRef<int64_t> columns = ArrayRef(b.rows).drop_front(left).take_front(width);
      std::vector<Number> panel = b.load<Cell, Number>(batch, b.terms, columns);
      for (size_t top = 0; top < a.rows.size(); top += kRows) {
        ArrayRef<int64_t> rows = ArrayRef(a.rows).drop_front(top).take_front(kRows);
        std::vector<Number> sums = multiply(a.load<Cell, Number>(batch, rows, a.terms), panel,
                                            rows.size(), terms, columns.size());
        for (size_t i = 0; i < rows.size(); ++i)
          for (size_t j = 0; j < columns.size(); ++j)
            result[resultBatches[batch] + a.resultRows[top + i] + b.resultRows[left + j]] =
                static_cast<Cell>(sums[i * columns.size() + j]);
      }
    }
}

template <class Cell, class Number>
Cell combine(Combiner kind, unsigned bits, Cell a, Cell b) {
  if (kind == Combiner::Add)
    return static_cast<Cell>(static_cast<Number>(a) + static_cast<Number>(b));
  if (kind == Combiner::Mul)
    return static_cast<Cell>(static_cast<Number>(a) * static_cast<Number>(b));
  if constexpr (std::is_floating_point_v<Cell>)
    return kind == Combiner::Max ? maximum(a, b) : minimum(a, b);
  else
    return (asSigned(bits, a) > asSigned(bits, b)) == (kind == Combiner::Max) ? a : b;
}

} // namespace

Tensor evaluateContract(ContractOp op, const Source &lhs, const Source &rhs, bool plainFloat32) {
  Tensor result = zeros(op.getType());
  ArrayRef<int64_t> shape = result.type.getShape();
  if (countOf(shape) == 0)
    return result;
  Shape batch, summed;
  for (int64_t label : op.getLhsLabels())
    if (llvm::is_contained(op.getRhsLabels(), label))
      (label < std::ssize(shape) ? batch : summed).push_back(label);

  auto factor = [&](const Source &source, ArrayRef<int64_t> labels) {
    auto along = [&](Shape chosen) {
      for (int64_t &label : chosen)
        label = llvm::find(labels, label) - labels.begin();
      return offsetsAlong(source.type.getShape(), chosen);
    };
    Shape own;
    for (int64_t label : labels)
      if (label < std::ssize(shape) && !llvm::is_contained(batch, label))
        own.push_back(label);
    return Factor{&source, along(batch), along(own), along(summed), offsetsAlong(shape, own)};
  };
  Factor a = factor(lhs, op.getLhsLabels()), b = factor(rhs, op.getRhsLabels());
  if (a.rows.size() < b.rows.size())
    std::swap(a, b);
  withNumberType(result, plainFloat32, [&]<class Cell, class Number>() {
    multiplyFactors<Cell, Number>(a, b, offsetsAlong(shape, batch), cellsOf<Cell>(result).data());
  });
  return result;
}

Tensor evaluateReduce(ReduceOp op, const Source &source, bool plainFloat32) {
  Tensor result = zeros(op.getType());
  ArrayRef<int64_t> shape = source.type.getShape();
  if (result.type.getNumElements() == 0)
    return result;
  Shape kept;
  for (int64_t axis : llvm::seq(source.type.getRank()))
    if (!llvm::is_contained(op.getAxes(), axis))
      kept.push_back(axis);
  Combiner kind = op.getKind();
  unsigned bits = result.type.getElementTypeBitWidth();
  withNumberType(result, plainFloat32, [&]<class Cell, class Number>() {
    std::vector<Cell> &cells = cellsOf<Cell>(result);
    llvm::fill(cells, cellOf<Cell>(identityOf(kind, result.type.getElementType())));
    visitGrid<Cell>(source, 0, offsetsAlong(shape, kept), offsetsAlong(shape, op.getAxes()),
                    [&](int64_t row, Cell value) {
                      cells[row] = combine<Cell, Number>(kind, bits, cells[row], value);
                    });
  });
  return result;
}

Tensor evaluateScan(ScanOp op, const Source &source, bool plainFloat32) {
  Tensor result = source.store();
  int64_t stride = countOf(shapeOf(op).drop_front(op.getAxis() + 1));
  int64_t extent = op.getExtent(), length = op.getLength();
  Combiner kind = op.getKind();
  unsigned bits = result.type.getElementTypeBitWidth();
  withNumberType(result, plainFloat32, [&]<class Cell, class Number>() {
    std::vector<Cell> &cells = cellsOf<Cell>(result);
    for (int64_t i = 0; i < std::ssize(cells); ++i)
      if (i / stride % extent % length > 0)
        cells[i] = combine<Cell, Number>(kind, bits, cells[i - stride], cells[i]);
  });
  return result;
}

void combineInto(Tensor &totals, int64_t to, Combiner kind, const Tensor &terms, int64_t from,
                 bool plainFloat32) {
  unsigned bits = totals.type.getElementTypeBitWidth();
  if (!totals.isFloat())
    totals.ints[to] =
        wrapTo(bits, combine<int64_t, uint64_t>(kind, bits, totals.ints[to], terms.ints[from]));
  else if (plainFloat32 && bits < 64)
    totals.floats[to] = combine<double, float>(kind, bits, totals.floats[to], terms.floats[from]);
  else
    totals.floats[to] = combine<double, double>(kind, bits, totals.floats[to], terms.floats[from]);
}

} // namespace rx::reference
