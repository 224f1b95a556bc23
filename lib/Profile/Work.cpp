// The FLOPs and bytes of PyTorch operators, from the arguments that a trace records. Positions are
// those of the operators' schemas.
#include "Work.h"

#include "Words.h"

#include <charconv>
#include <cmath>
#include <numeric>

namespace rx::profile {
namespace {

using Count = std::optional<Work>;
using Counter = std::function<Count(const Site &)>;

const Operand &operandOf(const Site &site, size_t index) {
  static const Operand absent;
  return index < site.operands.size() ? site.operands[index] : absent;
}

bool hasRank(const Operand &operand, size_t least, size_t most = SIZE_MAX) {
  return operand.isTensor() && operand.shape.size() >= least && operand.shape.size() <= most;
}

/// An axis that was expanded has one element in memory.
double bytesOf(const Operand &operand) {
  double bytes = operand.elementBytes;
  for (size_t axis = 0; axis < operand.shape.size(); ++axis)
    if (axis >= operand.strides.size() || operand.strides[axis] != 0)
      bytes *= static_cast<double>(operand.shape[axis]);
  return bytes;
}

/// Of the first `count` operands.
double bytesOf(const Site &site, size_t count = SIZE_MAX) {
  double bytes = 0;
  for (size_t index = 0; index < std::min(count, site.operands.size()); ++index)
    bytes += bytesOf(site.operands[index]);
  return bytes;
}

/// Of a dense result like `operand`.
double resultBytesLike(const Operand &operand) {
  return countOf(operand.shape) * operand.elementBytes;
}

/// The integers in "3" or "[1, -1]".
Shape integersOf(const Operand &operand) {
  Shape integers;
  const char *next = operand.value.data(), *end = next + operand.value.size();
  while (next != end) {
    int64_t integer = 0;
    auto [stop, error] = std::from_chars(next, end, integer);
    if (error == std::errc())
      integers.push_back(integer);
    next = std::max(stop, next + 1);
  }
  return integers;
}

/// Null for one that does not exist.
const int64_t *extentAt(const Shape &shape, int64_t axis) {
  int64_t rank = std::ssize(shape);
  return axis < -rank || axis >= rank ? nullptr : &shape[axis < 0 ? axis + rank : axis];
}

/// Only a kernel's name tells whether it took float32 as TF32.
Count productOf(const Site &site, const Operand &operand, double terms, double bytes) {
  auto usesTf32 = [](const auto &kernel) {
    return mentionsAny(kernel.first, "tf32 tensorop_s _S_MX_");
  };
  if (operand.elementBytes > 4)
    return std::nullopt;
  Unit unit = operand.elementBytes == 1                     ? Unit::Fp8
              : operand.type == "float16"                   ? Unit::Fp16
              : operand.type == "bfloat16"                  ? Unit::Bf16
              : std::ranges::any_of(site.kernels, usesTf32) ? Unit::Tf32
                                                            : Unit::Fp32;
  return Work{2 * terms, bytes, unit};
}

/// [..., m, k] by [..., k, n], or by [n, k] if it `isLinear`, or by [k]. The factors start at
/// operand `first`.
Counter matmul(size_t first, bool isLinear = false) {
  return [=](const Site &site) -> Count {
    const Operand &lhs = operandOf(site, first), &rhs = operandOf(site, first + 1);
    if (!hasRank(lhs, 1) || !hasRank(rhs, 1))
      return std::nullopt;
    int64_t depth = lhs.shape.back();
    bool isVector = rhs.shape.size() == 1;
    if (depth != rhs.shape.end()[isLinear || isVector ? -1 : -2])
      return std::nullopt;
    double columns = isVector ? 1 : static_cast<double>(rhs.shape.end()[isLinear ? -2 : -1]);
    double terms = countOf(lhs.shape) * columns;
    // The result of a product of bytes has a type that is not recorded; most have 16 bits.
    double resultBytes = terms / static_cast<double>(depth) * std::max(lhs.elementBytes, 2);
    return productOf(site, lhs, terms, bytesOf(site, first + 2) + resultBytes);
  };
}

/// Which operands hold a window's parameters.
struct Window {
  size_t padding, stride, dilation;
  /// Only a transposed convolution has this.
  size_t outputPadding = 0;
};

/// The positions of `taps` in one channel of one image.
std::optional<double> positionsOf(const Site &site, const Window &window, const Shape &taps) {
  auto along = [&](size_t operand, size_t axis) {
    Shape values = integersOf(operandOf(site, operand));
    return values.empty() ? NAN : static_cast<double>(values[std::min(axis, values.size() - 1)]);
  };
  const Shape &input = site.operands[0].shape;
  double positions = 1;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    auto extent = static_cast<double>(input[axis + 2]);
    double reach = along(window.dilation, axis) * static_cast<double>(taps[axis] - 1) -
                   2 * along(window.padding, axis);
    double stride = along(window.stride, axis);
    positions *= 1 + (window.outputPadding
                          ? (extent - 1) * stride + reach + along(window.outputPadding, axis)
                          : std::floor((extent - 1 - reach) / stride));
  }
  return positions > 0 ? std::optional(positions) : std::nullopt;
}

Counter convolution(Window window) {
  return [=](const Site &site) -> Count {
    const Operand &input = operandOf(site, 0), &weight = operandOf(site, 1);
    if (!hasRank(input, 3) || !hasRank(weight, input.shape.size(), input.shape.size()))
      return std::nullopt;
    std::optional<double> positions =
        positionsOf(site, window, Shape(weight.shape.begin() + 2, weight.shape.end()));
    Shape groups = integersOf(operandOf(site, window.dilation + 1));
    if (!positions || (window.outputPadding && groups.empty()))
      return std::nullopt;
    double results = static_cast<double>(input.shape[0]) * *positions *
                     (window.outputPadding
                          ? static_cast<double>(weight.shape[1]) * static_cast<double>(groups[0])
                          : static_cast<double>(weight.shape[0]));
    double terms = (window.outputPadding ? countOf(input.shape) : results) *
                   countOf(std::span(weight.shape).subspan(1));
    return productOf(site, input, terms, bytesOf(site) + results * input.elementBytes);
  };
}

Count maxPool(const Site &site) {
  const Operand &input = operandOf(site, 0);
  Shape taps = integersOf(operandOf(site, 1));
  if (!hasRank(input, 4, 4) || taps.empty() || taps[0] < 1 || taps.back() < 1 ||
      operandOf(site, 5).value != "False")
    return std::nullopt;
  taps = {taps[0], taps.back()};
  size_t stride = integersOf(operandOf(site, 2)).empty() ? 1 : 2;
  std::optional<double> positions = positionsOf(site, {3, stride, 4}, taps);
  if (!positions)
    return std::nullopt;
  double results = countOf(std::span(input.shape).first(2)) * *positions;
  return Work{results * countOf(taps), bytesOf(input) + results * input.elementBytes};
}

/// Queries, keys and values come first, each of rank 4 with its sequence at `axis`. Operand `mask`
/// says whether it is causal, with `alignedToEnd` for a diagonal that ends at the last key.
/// Operand `window`, if it is given, narrows that further.
Counter attention(size_t axis, size_t mask, std::string_view alignedToEnd,
                  size_t window = SIZE_MAX) {
  return [=](const Site &site) -> Count {
    const Operand &query = operandOf(site, 0), &key = operandOf(site, 1),
                  &value = operandOf(site, 2);
    const std::string &kind = operandOf(site, mask).value;
    Shape reach = integersOf(operandOf(site, window));
    if (!hasRank(query, 4, 4) || !hasRank(key, 4, 4) || !hasRank(value, 4, 4) || kind.empty() ||
        (!reach.empty() && reach[0] >= 0))
      return std::nullopt;
    auto queries = static_cast<double>(query.shape[axis]),
         keys = static_cast<double>(key.shape[axis]);
    double side = std::min(queries, keys), pairs = queries * keys;
    if (kind != "False" && kind != "0")
      pairs = side * (side + 1) / 2 + side * (kind == alignedToEnd ? keys - side : queries - side);
    double rows = countOf(std::span(query.shape).first(3));
    auto depth = static_cast<double>(query.shape[3]), width = static_cast<double>(value.shape[3]);
    return productOf(site, query, rows / queries * pairs * (depth + width),
                     bytesOf(site) + rows * width * query.elementBytes);
  };
}

/// The first `arity` operands broadcast against each other. Without `resultBytes`, the result has
/// the widest of their types, or the first's if it is in place.
Counter elementwise(size_t arity, int resultBytes = 0) {
  return [=](const Site &site) -> Count {
    Shape reversed;
    int widest = 0;
    for (size_t index = 0; index < arity; ++index) {
      const Operand &operand = operandOf(site, index);
      if (!operand.isTensor() && !operand.shape.empty())
        return std::nullopt;
      reversed.resize(std::max(reversed.size(), operand.shape.size()), 1);
      for (size_t axis = 0; axis < operand.shape.size(); ++axis)
        if (int64_t extent = operand.shape.rbegin()[axis]; extent != 1)
          reversed[axis] = extent;
      if (!operand.shape.empty())
        widest = std::max(widest, operand.elementBytes);
    }
    int first = operandOf(site, 0).elementBytes;
    int width = site.name.ends_with('_') ? first : resultBytes ? resultBytes : widest;
    double count = countOf(reversed);
    return Work{count, bytesOf(site, arity) + count * (width ? width : first)};
  };
}

/// Every tensor is read or written once, and the first `twice` are both. Each element of the first
/// takes `flops`.
Counter streaming(double flops, size_t twice) {
  return [=](const Site &site) -> Count {
    if (!operandOf(site, 0).isTensor())
      return std::nullopt;
    double bytes = bytesOf(site);
    for (size_t index = 0; index < twice; ++index)
      bytes += resultBytesLike(operandOf(site, index));
    return Work{flops * countOf(site.operands[0].shape), bytes};
  };
}

/// In place on queries and keys, with a row of the table for each position.
Count rotary(const Site &site) {
  const Operand &query = operandOf(site, 1), &key = operandOf(site, 2), &table = operandOf(site, 4);
  if (!hasRank(query, 1) || !hasRank(table, 2, 2))
    return std::nullopt;
  double rotated = countOf(query.shape) + (key.isTensor() ? countOf(key.shape) : 0);
  double angles = countOf(site.operands[0].shape) * static_cast<double>(table.shape[1]);
  return Work{3 * rotated, 2 * rotated * query.elementBytes + angles * table.elementBytes};
}

/// Along the axes in the second operand, or all.
Count reduction(const Site &site) {
  const Operand &input = operandOf(site, 0);
  if (!input.isTensor())
    return std::nullopt;
  Shape axes = integersOf(operandOf(site, 1));
  double results = axes.empty() ? 1 : countOf(input.shape);
  for (int64_t axis : axes)
    if (const int64_t *extent = extentAt(input.shape, axis))
      results /= static_cast<double>(*extent);
  return Work{countOf(input.shape), bytesOf(input) + results * input.elementBytes};
}

/// A trace gives no type for a list of tensors, but the kernel's name has its size.
Count concatenation(const Site &site) {
  constexpr std::string_view kMarker = "OpaqueType<";
  double count = 0;
  for (const Shape &item : operandOf(site, 0).items)
    count += countOf(item);
  for (const auto &[name, time] : site.kernels)
    if (size_t at = name.find(kMarker); at != std::string::npos)
      return Work{0, 2 * count * std::strtod(name.c_str() + at + kMarker.size(), nullptr)};
  return std::nullopt;
}

/// (source, axis, indices), where an index picks a whole slice or one element.
Counter gather(bool picksSlices) {
  return [=](const Site &site) -> Count {
    const Operand &source = operandOf(site, 0), &indices = operandOf(site, 2);
    Shape axis = integersOf(operandOf(site, 1));
    const int64_t *extent = axis.empty() ? nullptr : extentAt(source.shape, axis[0]);
    if (!source.isTensor() || !indices.isTensor() || !extent)
      return std::nullopt;
    double picked = countOf(indices.shape) * source.elementBytes *
                    (picksSlices ? countOf(source.shape) / static_cast<double>(*extent) : 1);
    return Work{0, bytesOf(indices) + std::min(picked, bytesOf(source)) + picked};
  };
}

struct Kind {
  Category category;
  Counter count;
};

/// By short name. The variant that works in place shares an entry.
std::map<std::string_view, Kind> makeKinds() {
  using enum Category;
  const std::pair<std::string_view, Kind> rows[] = {
      {"mm bmm mv dot _int_mm _scaled_mm", {Gemm, matmul(0)}},
      {"addmm baddbmm addmv _addmm_activation", {Gemm, matmul(1)}},
      {"aiter::gemm_a16w16 vllm::rocm_unquantized_gemm", {Gemm, matmul(0, true)}},
      {"miopen_convolution miopen_depthwise_convolution", {Convolution, convolution({3, 4, 5})}},
      {"cudnn_convolution", {Convolution, convolution({2, 3, 4})}},
      {"_conv_depthwise2d", {Convolution, convolution({5, 4, 6})}},
      {"miopen_convolution_transpose", {Convolution, convolution({3, 5, 6, 4})}},
      {"cudnn_convolution_transpose", {Convolution, convolution({2, 4, 5, 3})}},
      {"_flash_attention_forward", {Attention, attention(1, 8, "True", 11)}},
      {"_efficient_attention_forward", {Attention, attention(1, 9, "2", 13)}},
      {"_cudnn_attention_forward", {Attention, attention(2, 10, "")}},
      {"_scaled_dot_product_cudnn_attention", {Attention, attention(2, 6, "")}},
      {"abs neg exp exp2 log log1p log2 sqrt rsqrt reciprocal sin cos tanh erf floor ceil round "
       "sigmoid relu gelu silu mish elu leaky_relu hardswish hardsigmoid hardtanh softplus "
       "threshold bitwise_not nan_to_num tril triu",
       {Elementwise, elementwise(1)}},
      {"add sub rsub mul div pow remainder maximum minimum clamp_min clamp_max masked_fill "
       "bitwise_and bitwise_or bitwise_xor threshold_backward gelu_backward silu_backward",
       {Elementwise, elementwise(2)}},
      {"where clamp addcmul addcdiv lerp", {Elementwise, elementwise(3)}},
      {"eq ne lt le gt ge logical_and logical_or", {Elementwise, elementwise(2, 1)}},
      {"fill zero", {Elementwise, streaming(0, 0)}},
      {"_C::silu_and_mul _C::gelu_and_mul _C::gelu_tanh_and_mul sgl_kernel::silu_and_mul "
       "aiter::silu_and_mul",
       {Elementwise, streaming(2, 0)}},
      {"_C::rotary_embedding sgl_kernel::rotary_embedding", {Elementwise, rotary}},
      {"sum mean prod amax amin max min argmax argmin all any", {Reduction, reduction}},
      {"cumsum", {Reduction, streaming(1, 1)}},
      {"_softmax _log_softmax native_layer_norm native_group_norm native_batch_norm "
       "miopen_batch_norm cudnn_batch_norm _fused_rms_norm",
       {Reduction, streaming(5, 1)}},
      {"_C::rms_norm aiter::rmsnorm aiter::add_rmsnorm", {Reduction, streaming(5, 0)}},
      {"_C::fused_add_rms_norm", {Reduction, streaming(5, 2)}},
      {"max_pool2d_with_indices", {Reduction, maxPool}},
      {"copy", {Layout, streaming(0, 0)}},
      {"cat", {Layout, concatenation}},
      {"index_select", {Gather, gather(true)}},
      {"gather", {Gather, gather(false)}},
  };
  std::map<std::string_view, Kind> kinds;
  for (const auto &[names, kind] : rows)
    for (std::string_view name : split(names))
      kinds.emplace(name, kind);
  return kinds;
}

} // namespace

double countOf(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
}

std::string_view shortNameOf(const Site &site) {
  constexpr std::string_view kPrefix = "aten::";
  return std::string_view(site.name).substr(site.name.starts_with(kPrefix) ? kPrefix.size() : 0);
}

Category categoryOfKernel(std::string_view name) {
  using enum Category;
  // The first row that fits decides, as an elementwise kernel's arguments may mention anything.
  constexpr std::pair<std::string_view, Category> kMarkers[] = {
      {"nccl rccl allreduce all_reduce cross_device_reduce", Collective},
      {"elementwise_kernel triton_poi_", Elementwise},
      {"attn attention fmha flash_", Attention},
      {"igemm convolution conv2d conv3d _conv_ fprop dgrad wgrad winograd", Convolution},
      {"cijk_ gemm gemv matmul nvjet", Gemm},
      {"reduce norm softmax triton_red_ triton_per_", Reduction},
      {"catarray transpose", Layout},
      {"__amd_rocclr_copy __amd_rocclr_fill", Transfer},
  };
  std::string lower = lowercase(name);
  for (auto [markers, category] : kMarkers)
    if (mentionsAny(lower, markers))
      return category;
  return Other;
}

void countWork(Site &site) {
  static const std::map<std::string_view, Kind> kinds = makeKinds();
  std::string_view name = shortNameOf(site);
  auto kind = kinds.find(name.substr(0, name.size() - name.ends_with('_')));
  if (kind == kinds.end()) {
    auto timeOf = [](const auto &kernel) { return kernel.second.microseconds; };
    site.category = categoryOfKernel(std::ranges::max_element(site.kernels, {}, timeOf)->first);
    return;
  }
  site.category = kind->second.category;
  Count work = kind->second.count(site);
  constexpr double kAbsurd = 1e24;
  if (work && work->bytes > 0 && work->flops >= 0 && work->bytes + work->flops < kAbsurd &&
      site.calls.microseconds > 0)
    site.work = work;
}

} // namespace rx::profile
