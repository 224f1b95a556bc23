// A trace shows no data flow. Calls are taken to feed each other if they run one after another on
// tensors of the same number of rows.
#include "Runs.h"

#include "Words.h"
#include "Work.h"

namespace rx::profile {
namespace {

/// The first that fits is taken. The names are those of AITER in August 2026, and of vLLM 0.36.
constexpr Idiom kCatalogue[] = {
    {"residual + RMSNorm", "add|add_ copy_? pow=2 mean=[-1] add rsqrt mul copy_? mul",
     "aiter.rmsnorm2d_fwd_with_add", "VLLM_ROCM_USE_AITER_RMSNORM"},
    {"residual + RMSNorm", "add|add_ _fused_rms_norm", "aiter.rmsnorm2d_fwd_with_add",
     "VLLM_ROCM_USE_AITER_RMSNORM"},
    {"residual + RMSNorm", "_C::fused_add_rms_norm", "aiter.rmsnorm2d_fwd_with_add",
     "VLLM_ROCM_USE_AITER_RMSNORM"},
    {"RMSNorm", "copy_? pow=2 mean=[-1] add rsqrt mul copy_? mul", "aiter.rms_norm",
     "VLLM_ROCM_USE_AITER_RMSNORM"},
    {"RMSNorm", "_fused_rms_norm|_C::rms_norm", "aiter.rms_norm", "VLLM_ROCM_USE_AITER_RMSNORM"},
    // These are AITER's already.
    {"residual + RMSNorm", "aiter::add_rmsnorm"},
    {"RMSNorm", "aiter::rmsnorm"},
    {"SiLU x gate", "aiter::silu_and_mul"},
    {"SiLU x gate", "_C::silu_and_mul|sgl_kernel::silu_and_mul", "aiter.silu_and_mul"},
    {"residual + LayerNorm", "add|add_ native_layer_norm", "aiter.layernorm2d_fwd_with_add"},
    {"LayerNorm", "native_layer_norm", "aiter.layer_norm"},
    {"SiLU x gate", "silu|silu_ ~mm|addmm mul", "aiter.silu_and_mul"},
    {"GELU x gate", "gelu ~mm|addmm mul", "aiter.gelu_and_mul"},
    {"rotary", "mul neg cat mul add", "aiter.rope_cached_fwd", "VLLM_ROCM_USE_AITER_TRITON_ROPE"},
    {"rotary", "_C::rotary_embedding", "aiter.rope_cached_positions_2c_fwd_inplace",
     "VLLM_ROCM_USE_AITER_TRITON_ROPE"},
    {"attention", "_flash_attention_forward|_efficient_attention_forward", "aiter.flash_attn_func",
     "VLLM_ROCM_USE_AITER_MHA"},
    {"8-bit GEMM", "_scaled_mm", "aiter.gemm_a8w8", "VLLM_ROCM_USE_AITER_LINEAR"},
};

struct Step {
  explicit Step(std::string_view word)
      : isBystander(word.starts_with('~')), isOptional(isBystander || word.ends_with('?')) {
    word.remove_prefix(isBystander);
    word.remove_suffix(word.ends_with('?'));
    std::vector<std::string_view> sides = split(word, '=');
    names = split(sides[0], '|');
    value = sides.size() > 1 ? sides[1] : "";
  }

  bool admits(const Site &site) const {
    return std::ranges::find(names, shortNameOf(site)) != names.end() &&
           (value.empty() || (site.operands.size() > 1 && site.operands[1].value == value));
  }

  bool isBystander, isOptional;
  std::vector<std::string_view> names;
  std::string_view value;
};

/// Of its largest tensor, all but the last axis. Zero if its work is unknown.
double rowsOf(const Site &site) {
  const Shape *largest = nullptr;
  auto consider = [&](const Shape &shape) {
    if (!shape.empty() && (!largest || countOf(shape) > countOf(*largest)))
      largest = &shape;
  };
  for (const Operand &operand : site.operands) {
    consider(operand.shape);
    std::ranges::for_each(operand.items, consider);
  }
  return site.work && largest ? countOf(std::span(*largest).first(largest->size() - 1)) : 0;
}

bool hasNarrowTensor(const Site &site) {
  return std::ranges::any_of(site.operands, [](const Operand &operand) {
    return operand.type.find("float") != std::string::npos && operand.elementBytes <= 2;
  });
}

class RunFinder {
public:
  RunFinder(const Profile &profile, const Gpu *gpu)
      : sites(profile.sites),
        hasAiter(gpu && (gpu->target == "gfx942" || gpu->target == "gfx950")) {
    for (const Site &site : sites)
      rows.push_back(rowsOf(site));
    for (const Idiom &idiom : kCatalogue) {
      std::vector<std::string_view> words = split(idiom.pattern);
      patterns.emplace_back(words.begin(), words.end());
    }
  }

  void search(std::span<const Call> calls) {
    std::vector<Call> neighbours;
    while (!calls.empty()) {
      size_t matched = takeIdiom(calls);
      bool canJoin = !matched && isFusable(calls[0].site);
      if (!canJoin || (!neighbours.empty() && rows[neighbours[0].site] != rows[calls[0].site]))
        takeNeighbours(neighbours);
      if (canJoin)
        neighbours.push_back(calls[0]);
      calls = calls.subspan(std::max<size_t>(matched, 1));
    }
    takeNeighbours(neighbours);
  }

  std::vector<Run> runs;

private:
  bool isFusable(size_t site) const {
    using enum Category;
    Category category = sites[site].category;
    return rows[site] > 0 &&
           (category == Elementwise || category == Reduction || category == Layout);
  }

  /// How many of the first calls an idiom spans, if any does.
  size_t takeIdiom(std::span<const Call> calls) {
    double firstRows = rows[calls[0].site];
    for (size_t idiom = 0; idiom < patterns.size() && firstRows > 0; ++idiom) {
      std::vector<Call> members;
      size_t next = 0;
      auto fits = [&](const Step &step) {
        if (next == calls.size() || !step.admits(sites[calls[next].site]) ||
            (!step.isBystander && rows[calls[next].site] != firstRows))
          return step.isOptional;
        if (!step.isBystander)
          members.push_back(calls[next]);
        ++next;
        return true;
      };
      if (std::ranges::all_of(patterns[idiom], fits)) {
        record(&kCatalogue[idiom], members);
        return next;
      }
    }
    return 0;
  }

  void takeNeighbours(std::vector<Call> &neighbours) {
    if (neighbours.size() > 1)
      record(nullptr, neighbours);
    neighbours.clear();
  }

  void record(const Idiom *idiom, std::span<const Call> members) {
    std::vector<size_t> key;
    for (const Call &call : members)
      key.push_back(call.site);
    auto [known, isNew] = indices.emplace(key, runs.size());
    if (isNew) {
      auto isNarrow = [&](size_t site) { return hasNarrowTensor(sites[site]); };
      runs.push_back(
          {idiom, idiom && !idiom->aiter.empty() && hasAiter && std::ranges::any_of(key, isNarrow),
           key, std::vector<double>(key.size())});
    }
    Run &run = runs[known->second];
    ++run.time.count;
    for (size_t index = 0; index < members.size(); ++index) {
      run.siteMicroseconds[index] += members[index].microseconds;
      run.time.microseconds += members[index].microseconds;
    }
  }

  const std::vector<Site> &sites;
  bool hasAiter;
  std::vector<double> rows;
  std::vector<std::vector<Step>> patterns;
  std::map<std::vector<size_t>, size_t> indices;
};

} // namespace

std::vector<Run> findRuns(const Profile &profile, const Gpu *gpu) {
  RunFinder finder(profile, gpu);
  for (const std::vector<Call> &calls : profile.sequences)
    finder.search(calls);
  return std::move(finder.runs);
}

} // namespace rx::profile
