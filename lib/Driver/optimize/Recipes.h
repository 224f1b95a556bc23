#pragma once

#include "rx/Support/Result.h"

#include <vector>

namespace rx {

/// One of the operators that rocm_graph.replace can put in a model, at one type and width.
struct Recipe {
  /// "rms_norm", "add_rms_norm", "silu_mul", "silu_and_mul", "rotary" or "batched_rotary".
  std::string name;
  std::string type;
  /// The shape of one row of its result.
  std::vector<int64_t> row;

  auto operator<=>(const Recipe &) const = default;
  /// "rms_norm-bfloat16-1024".
  std::string label() const;
  /// How many sequences share each row of angles. Such a `row` is [batch, heads, width].
  int64_t batch() const { return row.size() > 2 ? row.front() : 1; }
};

/// Whether recipes can have tensors of this type.
bool isRecipeType(std::string_view type);

/// An ONNX file, with the open dimension "rows".
Result<std::string> modelOf(const Recipe &recipe);

} // namespace rx
