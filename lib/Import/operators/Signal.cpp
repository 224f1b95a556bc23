// Fourier transforms as a few matrix products. A signal is [row, sample, part], where the parts are
// the real one and, if it has one, the imaginary one.
#include "Signal.h"

#include "Operators.h"

#include <complex>

namespace rx::import {
namespace {

/// One product by a matrix of up to this many elements costs less than further passes over memory.
constexpr int64_t kMaxMatrixSize = 300'000;

using Complex = std::complex<double>;

/// `turns / length` of the way round the unit circle. Quarter turns are exact.
Complex rootOfUnity(int64_t turns, int64_t length) {
  int64_t quarters = 4 * llvm::mod(turns, length);
  Complex root = std::polar(1.0, llvm::numbers::pi / 2 * static_cast<double>(quarters % length) /
                                     static_cast<double>(length));
  for (int64_t left = quarters / length; left > 0; --left)
    root = {-root.imag(), root.real()};
  return root;
}

class Fourier {
public:
  Fourier(Node &n, bool isInverse)
      : n(n), element(elementOf(n.input(0))), sign(isInverse ? 1 : -1) {}

  /// The first `kept` frequencies of `x`, padded with zeros to `length`. An inverse is not scaled.
  Value transform(Value x, int64_t length, int64_t kept) {
    if (shapeOf(x)[1] * shapeOf(x)[2] * kept * 2 <= kMaxMatrixSize)
      return byMatrix(x, length, kept);
    auto factor = static_cast<int64_t>(std::sqrt(static_cast<double>(length)));
    while (length % factor != 0)
      --factor;
    return factor > 1 ? byFactors(x, factor, length / factor, kept) : byChirp(x, length, kept);
  }

private:
  /// A constant of `shape` and two parts, with `at(offset)` at each row-major offset in `shape`.
  Value table(Shape shape, function_ref<Complex(int64_t)> at) {
    std::vector<double> values;
    for (int64_t offset : llvm::seq(countOf(shape))) {
      Complex value = at(offset);
      values.insert(values.end(), {value.real(), value.imag()});
    }
    shape.push_back(2);
    return n.constant(shape, values, element);
  }

  /// `x` times complex `factors`, which broadcast.
  Value multiply(Value x, Value factors) {
    auto part = [&](Value z, AffineExpr index) { return n.viewAxis(z, rankOf(z) - 1, 2, index); };
    Value byReal = n.mul(part(x, n.getAffineConstantExpr(0)), factors);
    if (shapeOf(x).back() == 1)
      return byReal;
    Value turned = n.mul(part(factors, 1 - n.dim(rankOf(factors) - 1)),
                         n.constant(2, ArrayRef<double>{-1, 1}, element));
    return n.add(byReal, n.mul(part(x, n.getAffineConstantExpr(1)), turned));
  }

  Value byMatrix(Value x, int64_t length, int64_t kept) {
    int64_t parts = shapeOf(x)[2];
    Value matrix = table({shapeOf(x)[1], parts, kept}, [&](int64_t offset) {
      Complex root = rootOfUnity(sign * (offset / kept / parts) * (offset % kept), length);
      return offset / kept % parts == 0 ? root : Complex(-root.imag(), root.real());
    });
    return n.contract(x, {0, 3, 4}, matrix, {3, 4, 1, 2}, 3);
  }

  /// Cooley and Tukey: sample `i * inner + j` and frequency `k + outer * l` meet in a transform
  /// from i to k, a rotation by j * k, and a transform from j to l.
  Value byFactors(Value x, int64_t outer, int64_t inner, int64_t kept) {
    int64_t rows = shapeOf(x)[0], samples = shapeOf(x)[1];
    AffineExpr row = n.dim(0), part = n.dim(2), sample = n.dim(1) * inner + row % inner;
    int64_t used = llvm::divideCeilSigned(samples, inner);
    Indices guard;
    if (used * inner > samples)
      guard.push_back(samples - 1 - sample);
    x = n.view(x, {rows * inner, used, shapeOf(x)[2]}, {row.floorDiv(inner), sample, part}, guard);
    x = n.reshape(transform(x, outer, outer), {rows, inner, outer, 2});
    x = multiply(x, table({inner, outer}, [&](int64_t offset) {
                   return rootOfUnity(sign * (offset / outer) * (offset % outer), outer * inner);
                 }));
    x = n.view(x, {rows * outer, inner, 2}, {row.floorDiv(outer), n.dim(1), row % outer, part});
    x = transform(x, inner, llvm::divideCeilSigned(kept, outer));
    return n.view(x, {rows, kept, 2},
                  {row * outer + n.dim(1) % outer, n.dim(1).floorDiv(outer), part});
  }

  /// Bluestein: as 2jk = j² + k² - (k - j)², a transform of any length is a convolution.
  Value byChirp(Value x, int64_t length, int64_t kept) {
    int64_t samples = shapeOf(x)[1];
    auto size = static_cast<int64_t>(llvm::PowerOf2Ceil(samples + kept - 1));
    auto chirp = [&](int64_t at) { return rootOfUnity(sign * at * at, 2 * length); };
    Value filter = table({1, size}, [&](int64_t at) {
      return std::conj(chirp(at < kept ? at : size - at)) / static_cast<double>(size);
    });
    x = transform(multiply(x, table({samples}, chirp)), size, size);
    x = multiply(x, transform(filter, size, size));
    return multiply(Fourier(n, sign < 0).transform(x, size, kept), table({kept}, chirp));
  }

  Node &n;
  Type element;
  int64_t sign;
};

void requireLength(int64_t length) {
  require(length > 0 && length <= kMaxFourierLength, "the length is {0}, but must be from 1 to {1}",
          length, kMaxFourierLength);
}

Value readSignal(Node &n) {
  Value x = n.inputOfRank(0, 2);
  require(shapeOf(x).back() == 1 || shapeOf(x).back() == 2,
          "the last axis of shape {0} must be 1 (real) or 2 (complex)", describe(shapeOf(x)));
  return x;
}

/// The real signal of `length` whose first half of frequencies is `x`.
Value fromHalfSpectrum(Node &n, Value x, int64_t length) {
  // Each frequency stands for its mirror image too, unless it is its own.
  Value twice = n.mul(n.positions(shapeOf(x), 1), 2);
  Value isAlone = n.any(n.equal(twice, 0), n.equal(twice, static_cast<double>(length)));
  x = n.select(isAlone, x, n.mul(x, 2));
  return n.viewAxis(Fourier(n, /*isInverse=*/true).transform(x, length, length), 2, 1, n.dim(2));
}

Results dft(Node &n) {
  Value x = readSignal(n);
  int64_t rank = rankOf(x), axis = fourierAxisOf(n), samples = shapeOf(x)[axis];
  require(axis < rank - 1, "the last axis holds real and imaginary parts; transform another");
  bool isInverse = n.getInt("inverse"), isOneSided = n.getInt("onesided");
  bool makesReal = isInverse && isOneSided;
  require(isInverse || !isOneSided || shapeOf(x).back() == 1, "onesided needs a real signal");
  int64_t length = makesReal ? 2 * (samples - 1) : samples;
  if (n.has(1))
    length = n.knownInt(1);
  requireLength(length);
  requireLength(samples = std::min(samples, makesReal ? length / 2 + 1 : length));

  Shape order = axisRange(0, rank);
  std::swap(order[axis], order[rank - 2]);
  x = n.transpose(n.viewAxis(x, axis, samples, n.dim(axis)), order);
  Shape shape(shapeOf(x).drop_back(2));
  requireSize({countOf(shape), length});
  x = n.reshape(x, {countOf(shape), samples, shapeOf(x).back()});
  x = makesReal ? fromHalfSpectrum(n, x, length)
                : Fourier(n, isInverse).transform(x, length, isOneSided ? length / 2 + 1 : length);
  if (isInverse)
    x = n.div(x, static_cast<double>(length));
  llvm::append_range(shape, shapeOf(x).drop_front());
  return n.transpose(n.reshape(x, shape), order);
}

Results stft(Node &n) {
  Value x = readSignal(n);
  require(rankOf(x) == 3, "the signal has shape {0}, but must have rank 3", describe(shapeOf(x)));
  int64_t batch = shapeOf(x)[0], samples = shapeOf(x)[1], parts = shapeOf(x)[2];
  int64_t step = n.knownInt(1), length = n.has(2) ? countOf(n.input(2)) : samples;
  if (n.has(3))
    length = n.knownInt(3);
  requireLength(length);
  require(step > 0 && length <= samples, "frames of {0}, {1} apart, do not fit {2} samples", length,
          step, samples);
  bool isOneSided = n.getInt("onesided");
  require(!isOneSided || parts == 1, "onesided needs a real signal");
  int64_t frames = (samples - length) / step + 1, kept = isOneSided ? length / 2 + 1 : length;
  requireSize({batch, frames, length});
  AffineExpr start = n.dim(0) % frames * std::min(step, samples);
  x = n.view(x, {batch * frames, length, parts},
             {n.dim(0).floorDiv(frames), start + n.dim(1), n.dim(2)});
  if (n.has(2)) {
    requireShapeOf(n.input(2), length, "window");
    x = n.mul(x, n.broadcast(n.input(2), shapeOf(x), 1));
  }
  return n.reshape(Fourier(n, /*isInverse=*/false).transform(x, length, kept),
                   {batch, frames, kept, 2});
}

Results melWeightMatrix(Node &n) {
  int64_t bands = n.knownInt(0), length = n.knownInt(1), rate = n.knownInt(2);
  requireLength(length);
  Shape shape{length / 2 + 1, bands};
  requireSize(shape, 4 * kMaxFourierLength);
  auto hertz = [&](size_t input) {
    n.scalarInput(input);
    return n.knownFloats(input).front();
  };
  double lowest = hertz(3), highest = hertz(4);
  require(rate > 0 && 0 <= lowest && lowest <= highest && 2 * highest <= static_cast<double>(rate),
          "the edges {0} and {1} must rise from 0 to at most half the sample rate", lowest,
          highest);
  // The mel scale is a multiple of this.
  auto pitch = [](double frequency) { return std::log1p(frequency / 700); };
  auto binOf = [&](int64_t edge) {
    double share = static_cast<double>(edge) / static_cast<double>(bands + 2);
    double frequency =
        edge == 0 ? lowest : 700 * std::expm1(std::lerp(pitch(lowest), pitch(highest), share));
    return std::floor(static_cast<double>(length + 1) * frequency / static_cast<double>(rate));
  };
  std::vector<double> weights(countOf(shape));
  for (int64_t band : llvm::seq(bands)) {
    double left = binOf(band), peak = binOf(band + 1), right = binOf(band + 2);
    for (int64_t bin : llvm::seq(shape[0])) {
      auto at = static_cast<double>(bin);
      double slope = at < peak ? (at - left) / (peak - left) : (right - at) / (right - peak);
      weights[bin * bands + band] = at == peak ? 1 : std::max(slope, 0.0);
    }
  }
  int64_t type = n.getInt("output_datatype");
  require(llvm::isInt<32>(type), "element type {0} does not exist", type);
  return n.castTo({n.constant(shape, weights, n.getF64Type()), onnx::TensorProto::DOUBLE},
                  static_cast<DataType>(type));
}

constexpr Operator kOperators[] = {
    {"DFT", 17, dft},
    {"MelWeightMatrix", 17, melWeightMatrix},
    {"STFT", 17, stft},
};

} // namespace

int64_t fourierAxisOf(Node &n) {
  int64_t given = n.version() < 20 ? n.getInt("axis") : -2;
  return resolveAxis(n.has(2) ? n.knownInt(2) : given, rankOf(n.input(0)));
}

ArrayRef<Operator> signalOperators() { return kOperators; }

} // namespace rx::import
