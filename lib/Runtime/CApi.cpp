#include "rocm_graph.h"

#include "rx/Runtime/Session.h"

#include <algorithm>
#include <utility>

struct rocm_graph_session {
  struct Tensor {
    std::string name, typeName;
    rx::HostType type;
  };

  std::unique_ptr<rx::Session> session;
  std::vector<Tensor> inputs, outputs;
};

namespace {
using namespace rx;
using Tensors = std::vector<rocm_graph_session::Tensor>;

thread_local std::string lastError;

/// Runs `work` and turns its failure, even running out of memory, into a status.
template <class Work>
int statusOf(Work work) try {
  Result<> result = work();
  if (!result)
    lastError = result.error();
  return result ? 0 : 1;
} catch (const std::exception &error) {
  lastError = error.what();
  return 1;
}

Tensors describe(const Package &package, const std::vector<Port> &ports) {
  Tensors tensors;
  for (const Port &port : ports)
    tensors.push_back({port.name, port.element.name(), port.largestType(package.dimensions)});
  return tensors;
}

Result<> requireFixedInputs(const Package &package) {
  for (const Port &port : package.inputs)
    for (const SizeExpr &extent : port.shape)
      if (auto [min, max] = RX_TRY(extent.rangeOver(package.dimensions)); min != max)
        return fail("'", port.name, "' has no fixed shape; compile the model with --dim");
  return {};
}

Result<> requireIndex(const Tensors &tensors, int index) {
  if (index < 0 || std::cmp_greater_equal(index, tensors.size()))
    return fail("there is no tensor ", index, " among ", tensors.size());
  return {};
}

int query(const Tensors &tensors, int index, rocm_graph_tensor *tensor) {
  return statusOf([&]() -> Result<> {
    RX_TRY(requireIndex(tensors, index));
    const auto &[name, typeName, type] = tensors[index];
    *tensor = {name.c_str(), typeName.c_str(), type.shape.data(), std::ssize(type.shape),
               type.bytes()};
    return {};
  });
}

} // namespace

rocm_graph_session *rocm_graph_load(const char *path, int device) {
  rocm_graph_session *loaded = nullptr;
  statusOf([&]() -> Result<> {
    Package package = RX_TRY(readPackage(path));
    RX_TRY(requireFixedInputs(package));
    Tensors inputs = describe(package, package.inputs);
    Tensors outputs = describe(package, package.outputs);
    std::shared_ptr<Device> gpu = RX_TRY(openGpu(device));
    auto session = RX_TRY(Session::create(std::move(package), std::move(gpu)));
    loaded = new rocm_graph_session{std::move(session), std::move(inputs), std::move(outputs)};
    return {};
  });
  return loaded;
}

void rocm_graph_free(rocm_graph_session *session) { delete session; }

int rocm_graph_input_count(const rocm_graph_session *session) {
  return static_cast<int>(session->inputs.size());
}

int rocm_graph_output_count(const rocm_graph_session *session) {
  return static_cast<int>(session->outputs.size());
}

int rocm_graph_input(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor) {
  return query(session->inputs, index, tensor);
}

int rocm_graph_output(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor) {
  return query(session->outputs, index, tensor);
}

int rocm_graph_run(rocm_graph_session *session, void *stream, const void *const *inputs,
                   void *const *outputs) {
  return statusOf([&] {
    return session->session->run(stream, {inputs, session->inputs.size()},
                                 {outputs, session->outputs.size()});
  });
}

int rocm_graph_wait(rocm_graph_session *session, void *stream) {
  return statusOf([&] { return session->session->wait(stream); });
}

int rocm_graph_output_shape(const rocm_graph_session *session, int index, int64_t *shape) {
  return statusOf([&]() -> Result<> {
    RX_TRY(requireIndex(session->outputs, index));
    std::ranges::copy(session->session->outputType(index).shape, shape);
    return {};
  });
}

double rocm_graph_prepare_microseconds(const rocm_graph_session *session) {
  return session->session->prepareMicroseconds();
}

const char *rocm_graph_last_error() { return lastError.c_str(); }
