#include "rocm_graph.h"

#include "LoadedPackage.h"
#include "SessionPool.h"
#include "rx/Runtime/Inputs.h"
#include "rx/Support/Process.h"

#include <algorithm>
#include <future>
#include <numeric>
#include <set>
#include <utility>

using namespace rx;

struct rocm_graph_session {
  struct Tensor {
    std::string name, typeName;
    HostType type;
    int64_t bytes = 0;
  };

  explicit rocm_graph_session(std::unique_ptr<Session> first)
      : loaded(first->loadedPackage()), target(loaded->program->target), pool(std::move(first)) {
    const Package &package = loaded->package;
    for (auto [ports, tensors] :
         {std::pair(&package.inputs, &inputs), {&package.outputs, &outputs}})
      for (const Port &port : *ports) {
        HostType largest = port.largestType(package.dimensions);
        tensors->push_back(
            {port.name, port.element.name(), largest, port.inBuffer(largest).bytes()});
      }
    for (const auto &[name, tensor, replaceable] : package.weights)
      if (replaceable)
        weights.push_back({name, tensor.type.element.name(), tensor.type, tensor.type.bytes()});
  }

  /// The values of all the package's dimensions.
  Result<std::vector<int64_t>> dimensionsAt(const int64_t *sizes) const {
    const std::vector<Dimension> &dimensions = loaded->package.dimensions;
    std::vector<int64_t> values;
    for (const Dimension &dimension : dimensions)
      values.push_back(dimension.min);
    for (int64_t index : loaded->inputDimensions) {
      if (sizes)
        values[index] = *sizes++;
      else if (dimensions[index].min != dimensions[index].max)
        return fail("the package has a range for '", dimensions[index].name,
                    "', but no sizes were given; pass them, as to rocm_graph_run_sized");
    }
    return values;
  }

  Result<Device *> activeDevice() const {
    RX_TRY(loaded->device->activate());
    return loaded->device.get();
  }

  // The pool waits for the GPU when it goes, so it comes after the memory that runs use.
  std::shared_ptr<const LoadedPackage> loaded;
  std::string target;
  std::vector<Tensor> inputs, outputs, weights;
  std::mutex allocationMutex;
  std::map<void *, DeviceHandle> allocations;
  SessionPool pool;
};

namespace {
using Tensors = std::vector<rocm_graph_session::Tensor>;

thread_local std::string lastError;

/// Runs `work` and turns its failure, even running out of memory, into a status. Each of
/// `required` must not be null.
template <class Work>
int statusOf(std::initializer_list<const void *> required, Work work) try {
  Result<> result = std::ranges::count(required, nullptr) > 0
                        ? fail("a pointer that this call needs is null")
                        : Result<>(work());
  if (!result)
    lastError = result.error();
  return result ? 0 : 1;
} catch (const std::exception &error) {
  lastError = error.what();
  return 1;
}

/// The same for work that gives a pointer.
template <class Work>
auto pointerOf(std::initializer_list<const void *> required, Work work) {
  typename decltype(work())::value_type pointer = nullptr;
  statusOf(required, [&]() -> Result<> {
    pointer = RX_TRY(work());
    return {};
  });
  return pointer;
}

Result<> requireIndex(int index, size_t count, const char *what) {
  if (index < 0 || std::cmp_greater_equal(index, count))
    return fail("there is no ", what, " ", index, " among ", count);
  return {};
}

/// An array may be null only if it has no items.
template <class T>
Result<std::span<T>> arrayOf(T *items, int64_t count, const char *what) {
  if (count < 0 || (count > 0 && !items))
    return fail("the array of ", what, count < 0 ? " has a negative size" : " is null");
  return std::span(items, count);
}

int countOf(const rocm_graph_session *session, Tensors rocm_graph_session::*kind) {
  return session ? static_cast<int>((session->*kind).size()) : 0;
}

int query(const rocm_graph_session *session, Tensors rocm_graph_session::*kind, int index,
          rocm_graph_tensor *tensor) {
  return statusOf({session, tensor}, [&]() -> Result<> {
    RX_TRY(requireIndex(index, (session->*kind).size(), "tensor"));
    const auto &[name, typeName, type, bytes] = (session->*kind)[index];
    *tensor = {name.c_str(), typeName.c_str(), type.shape.data(), std::ssize(type.shape), bytes};
    return {};
  });
}

int queryLayout(const rocm_graph_session *session, std::vector<Port> Package::*kind,
                const int64_t *sizes, int index, rocm_graph_layout *layout) {
  return statusOf({session, layout}, [&]() -> Result<> {
    const LoadedPackage &loaded = *session->loaded;
    RX_TRY(requireIndex(index, (loaded.package.*kind).size(), "tensor"));
    const Port &port = (loaded.package.*kind)[index];
    std::vector<int64_t> dimensions = RX_TRY(session->dimensionsAt(sizes));
    HostType type = loaded.roomFor(port, *RX_TRY(loaded.bucketFor(dimensions)), dimensions);
    HostType buffer = port.inBuffer(type);
    if (layout->shape)
      std::ranges::copy(type.shape, layout->shape);
    if (layout->strides)
      std::exclusive_scan(buffer.shape.rbegin(), buffer.shape.rend(),
                          std::reverse_iterator(layout->strides + buffer.shape.size()), int64_t{1},
                          std::multiplies());
    layout->bytes = buffer.bytes();
    layout->shared_with = port.cache ? static_cast<int32_t>(port.cache->partner) : -1;
    layout->depends_on_data = loaded.dependsOnData(port);
    return {};
  });
}

/// The runtime has no compiler, so it has one build the kernels that it emulates.
Result<std::shared_ptr<Device>> openEmulatorFor(const char *package, const std::string &target,
                                                const char *compiler) {
  std::istringstream lines(
      RX_TRY(outputOf({compiler, "emulator-libraries", "--target", target, "--", package})));
  std::vector<Path> libraries;
  for (std::string line; std::getline(lines, line);)
    libraries.emplace_back(line);
  return openEmulator(target, libraries);
}

Result<rocm_graph_session *> load(Package package, std::shared_ptr<Device> device) {
  return new rocm_graph_session(RX_TRY(Session::create(std::move(package), std::move(device))));
}

} // namespace

rocm_graph_session *rocm_graph_load(const char *path, int device) {
  return pointerOf({path}, [&]() -> Result<rocm_graph_session *> {
    // Checking a large file takes about as long as starting the GPU.
    std::future<Result<Package>> reading = std::async(std::launch::async, readPackage, Path(path));
    Result<std::shared_ptr<Device>> gpu = openGpu(device);
    Package package = RX_TRY(reading.get());
    if (!gpu)
      return fail(gpu.error(), "; `rocm-graph devices` says what is missing");
    return load(std::move(package), *gpu);
  });
}

rocm_graph_session *rocm_graph_load_emulated(const char *path, const char *target,
                                             const char *compiler) {
  return pointerOf({path}, [&]() -> Result<rocm_graph_session *> {
    Package package = RX_TRY(readPackage(path));
    const Program *program = target ? RX_TRY(package.programFor(target)) : &package.programs[0];
    auto emulator =
        RX_TRY(openEmulatorFor(path, program->target, compiler ? compiler : "rocm-graph"));
    return load(std::move(package), std::move(emulator));
  });
}

void rocm_graph_free(rocm_graph_session *session) { delete session; }

const char *rocm_graph_gpu_target(int device) {
  return pointerOf({}, [&]() -> Result<const char *> {
    static std::mutex mutex;
    static std::set<std::string> names;
    std::string name = RX_TRY(openGpu(device))->target();
    std::lock_guard lock(mutex);
    return names.insert(name).first->c_str();
  });
}

const char *rocm_graph_target(const rocm_graph_session *session) {
  return pointerOf({session}, [&]() -> Result<const char *> { return session->target.c_str(); });
}

double rocm_graph_prepare_microseconds(const rocm_graph_session *session) {
  return session ? session->loaded->prepareMicroseconds.load() : 0;
}

int rocm_graph_input_count(const rocm_graph_session *session) {
  return countOf(session, &rocm_graph_session::inputs);
}

int rocm_graph_output_count(const rocm_graph_session *session) {
  return countOf(session, &rocm_graph_session::outputs);
}

int rocm_graph_input(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor) {
  return query(session, &rocm_graph_session::inputs, index, tensor);
}

int rocm_graph_output(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor) {
  return query(session, &rocm_graph_session::outputs, index, tensor);
}

int rocm_graph_range_count(const rocm_graph_session *session) {
  return session ? static_cast<int>(session->loaded->inputDimensions.size()) : 0;
}

int rocm_graph_range_at(const rocm_graph_session *session, int index, rocm_graph_range *range) {
  return statusOf({session, range}, [&]() -> Result<> {
    const LoadedPackage &loaded = *session->loaded;
    RX_TRY(requireIndex(index, loaded.inputDimensions.size(), "range"));
    const Dimension &dimension = loaded.package.dimensions[loaded.inputDimensions[index]];
    *range = {dimension.name.c_str(), dimension.min, dimension.max};
    return {};
  });
}

int rocm_graph_find_sizes(const rocm_graph_session *session, const int64_t *const *shapes,
                          int64_t *sizes) {
  return statusOf({session}, [&]() -> Result<> {
    const LoadedPackage &loaded = *session->loaded;
    std::vector<std::vector<int64_t>> given;
    for (const int64_t *first : RX_TRY(arrayOf(shapes, std::ssize(session->inputs), "shapes"))) {
      int64_t rank = std::ssize(session->inputs[given.size()].type.shape);
      std::span<const int64_t> shape = RX_TRY(arrayOf(first, rank, "extents"));
      given.emplace_back(shape.begin(), shape.end());
    }
    std::vector<int64_t> dimensions = RX_TRY(dimensionsFor(loaded.package, given));
    RX_TRY(arrayOf(sizes, std::ssize(loaded.inputDimensions), "sizes"));
    for (int64_t index : loaded.inputDimensions)
      *sizes++ = dimensions[index];
    return {};
  });
}

int rocm_graph_input_layout(const rocm_graph_session *session, const int64_t *sizes, int index,
                            rocm_graph_layout *layout) {
  return queryLayout(session, &Package::inputs, sizes, index, layout);
}

int rocm_graph_output_layout(const rocm_graph_session *session, const int64_t *sizes, int index,
                             rocm_graph_layout *layout) {
  return queryLayout(session, &Package::outputs, sizes, index, layout);
}

int rocm_graph_run(rocm_graph_session *session, void *stream, const void *const *inputs,
                   void *const *outputs) {
  return rocm_graph_run_sized(session, stream, nullptr, inputs, outputs);
}

int rocm_graph_run_sized(rocm_graph_session *session, void *stream, const int64_t *sizes,
                         const void *const *inputs, void *const *outputs) {
  return statusOf({session}, [&]() -> Result<> {
    std::vector<int64_t> dimensions = RX_TRY(session->dimensionsAt(sizes));
    return session->pool.run(stream, dimensions,
                             RX_TRY(arrayOf(inputs, std::ssize(session->inputs), "inputs")),
                             RX_TRY(arrayOf(outputs, std::ssize(session->outputs), "outputs")));
  });
}

int rocm_graph_wait(rocm_graph_session *session, void *stream) {
  return statusOf({session}, [&] { return session->pool.wait(stream); });
}

const void *rocm_graph_fault_flags(rocm_graph_session *session, void *stream) {
  return session ? session->pool.faultFlags(stream) : nullptr;
}

int rocm_graph_output_shape(const rocm_graph_session *session, int index, int64_t *shape) {
  return statusOf({session}, [&]() -> Result<> {
    RX_TRY(requireIndex(index, session->outputs.size(), "tensor"));
    HostType type =
        session->loaded->package.outputs[index].typeAt(session->pool.waitedDimensions());
    std::ranges::copy(type.shape,
                      RX_TRY(arrayOf(shape, std::ssize(type.shape), "extents")).begin());
    return {};
  });
}

int rocm_graph_weight_count(const rocm_graph_session *session) {
  return countOf(session, &rocm_graph_session::weights);
}

int rocm_graph_weight(const rocm_graph_session *session, int index, rocm_graph_tensor *tensor) {
  return query(session, &rocm_graph_session::weights, index, tensor);
}

int rocm_graph_replace_weights(rocm_graph_session *session, const void *const *weights) {
  return statusOf({session}, [&]() -> Result<> {
    RX_TRY(arrayOf(weights, std::ssize(session->weights), "weights"));
    NamedTensors given;
    for (const auto &[name, typeName, type, bytes] : session->weights)
      if (const auto *data = static_cast<const char *>(*weights++))
        given[name] = {type, Bytes::own(std::string(data, bytes))};
    return session->pool.replaceWeights(given);
  });
}

void *rocm_graph_allocate(rocm_graph_session *session, int64_t bytes) {
  return pointerOf({session}, [&]() -> Result<void *> {
    if (bytes < 0)
      return fail("cannot allocate ", bytes, " bytes");
    DeviceHandle memory = RX_TRY(RX_TRY(session->activeDevice())->allocate(bytes));
    std::lock_guard lock(session->allocationMutex);
    return session->allocations.emplace(memory.get(), memory).first->first;
  });
}

int rocm_graph_deallocate(rocm_graph_session *session, void *memory) {
  return statusOf({session}, [&]() -> Result<> {
    RX_TRY(session->activeDevice());
    std::lock_guard lock(session->allocationMutex);
    if (memory && session->allocations.erase(memory) == 0)
      return fail(memory, " did not come from rocm_graph_allocate on this session");
    return {};
  });
}

int rocm_graph_upload(rocm_graph_session *session, void *stream, void *device, const void *host,
                      int64_t bytes) {
  return statusOf({session}, [&]() -> Result<> {
    RX_TRY(arrayOf(static_cast<char *>(device), bytes, "device bytes"));
    auto source = RX_TRY(arrayOf(static_cast<const char *>(host), bytes, "host bytes"));
    return RX_TRY(session->activeDevice())->upload(device, {source.data(), source.size()}, stream);
  });
}

int rocm_graph_download(rocm_graph_session *session, void *stream, void *host, const void *device,
                        int64_t bytes) {
  return statusOf({session}, [&]() -> Result<> {
    RX_TRY(arrayOf(static_cast<const char *>(device), bytes, "device bytes"));
    auto destination = RX_TRY(arrayOf(static_cast<char *>(host), bytes, "host bytes"));
    return RX_TRY(session->activeDevice())->download(destination, device, stream);
  });
}

const char *rocm_graph_last_error() { return lastError.c_str(); }

const char *rocm_graph_version() { return RX_VERSION; }
