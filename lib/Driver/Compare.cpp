#include "Compare.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace rx {
using Number = ElementType::Number;

static Number rmsOfFinite(const HostTensor &tensor) {
  Number squares = 0;
  int64_t finite = 0;
  for (int64_t i = 0, count = tensor.type.count(); i < count; ++i)
    if (Number value = tensor.at(i); std::isfinite(value)) {
      squares += value * value;
      ++finite;
    }
  return finite == 0 ? 0 : std::sqrt(squares / finite);
}

static std::string describeIndex(int64_t offset, std::vector<int64_t> shape) {
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
    int64_t index = offset % *extent;
    offset /= *extent;
    *extent = index;
  }
  return toText('[', listOf(shape, std::identity()), ']');
}

double defaultBound(ElementType element, std::string_view precision) {
  if (precision == "bf16")
    return 0x1p-5;
  if (element.kind == NumberKind::BrainFloat)
    return 0x1p-7;
  if (precision != "fp32")
    return 4e-3;
  return element.bytes == 2 ? 0x1p-10 : 1e-5;
}

double relativeError(const HostTensor &actual, const HostTensor &expected) {
  Number errorSquares = 0, expectedSquares = 0;
  for (int64_t i = 0, count = expected.type.count(); i < count; ++i) {
    Number got = actual.at(i), wanted = expected.at(i);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      errorSquares += (got - wanted) * (got - wanted);
      expectedSquares += wanted * wanted;
    }
  }
  return errorSquares == 0 ? 0 : static_cast<double>(std::sqrt(errorSquares / expectedSquares));
}

Result<> compare(const HostTensor &actual, const HostTensor &expected, const Tolerance &tolerance) {
  if (actual.type != expected.type)
    return fail("it is ", actual.type, ", not ", expected.type);
  bool isFloat = expected.type.element.isFloat();
  Number slack = tolerance.absolute + tolerance.ofRms * rmsOfFinite(expected);
  auto agrees = [&](Number got, Number wanted) {
    if (isFloat && std::isfinite(got) && std::isfinite(wanted))
      return std::abs(got - wanted) <= slack + tolerance.relative * std::abs(wanted);
    return got == wanted || (std::isnan(got) && std::isnan(wanted));
  };

  int64_t count = expected.type.count(), wrong = 0, first = 0;
  for (int64_t i = 0; i < count; ++i)
    if (!agrees(actual.at(i), expected.at(i)) && wrong++ == 0)
      first = i;
  if (wrong > 0)
    return fail(wrong, " of ", count, " elements differ; ",
                describeIndex(first, expected.type.shape), " is ",
                std::setprecision(isFloat ? 9 : 20), actual.at(first), ", not ",
                expected.at(first));
  if (tolerance.ofNorm)
    if (double error = relativeError(actual, expected); error > *tolerance.ofNorm)
      return fail(std::setprecision(2), "its relative error is ", error, ", above ",
                  *tolerance.ofNorm);
  return {};
}

} // namespace rx
