#pragma once

#include "Gpu.h"
#include "Subgraph.h"

#include <span>

namespace rx::ort {

/// The provider's options for one session.
struct Settings {
  Gpu *gpu = nullptr;
  std::string precision;
  /// Whether this session stands in for a subgraph that was refused.
  bool isNested = false;
  Ort::Logger logger;
};

/// A way to run a subgraph, for some shapes of its inputs.
class Variant {
public:
  virtual ~Variant() = default;

  /// Makes ready for a run, unless it does not serve these shapes.
  virtual bool adaptTo(const std::vector<Shape> &shapes) = 0;
  /// Waits for the run.
  virtual void run(Ort::KernelContext context) = 0;
};

/// Compiles the subgraph, with these further `flags`. Fails with the compiler's message.
Result<std::unique_ptr<Variant>> compileVariant(const Subgraph &subgraph,
                                                const Subgraph::Extents &shapes,
                                                std::span<const std::string> flags,
                                                const Settings &settings);

/// Runs the subgraph in a session of ONNX Runtime's, which keeps the nodes that `refusal` names
/// (or all, if it names none) and offers us the rest.
std::unique_ptr<Variant> nestVariant(const Subgraph &subgraph, const std::vector<Shape> &shapes,
                                     const std::string &refusal, const Settings &settings);

Subgraph::Extents extentsOf(const std::vector<Shape> &shapes);

} // namespace rx::ort
