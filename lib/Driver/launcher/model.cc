#include "plan.h"
#include "support.h"

#include <algorithm>

namespace model {

static void *pointerTo(int64_t address) { return reinterpret_cast<void *>(address); }

static void admit(const Dimension &dimension, int64_t value) {
  require(dimension.min <= value && value <= dimension.max,
          std::string(dimension.name) + " is " + std::to_string(value) + ", outside " +
              std::to_string(dimension.min) + " to " + std::to_string(dimension.max));
}

static const Program &programForCurrentGpu() {
  int device = 0;
  hipDeviceProp_t properties;
  check(hipGetDevice(&device));
  check(hipGetDeviceProperties(&properties, device));
  std::string target = properties.gcnArchName;
  target = target.substr(0, target.find(':'));
  for (const Program &program : kPrograms)
    if (target == program.target)
      return program;
  throw std::runtime_error("the model was not compiled for " + target);
}

class Launcher final : public Context {
public:
  explicit Launcher(const std::string &folder) : program(programForCurrentGpu()) {
    for (const Dimension &dimension : kDimensions)
      d.push_back(dimension.min);
    std::string weights = folder + "/launcher/weights.bin";
    require(std::equal(kStamp.begin(), kStamp.end(), readFile(weights, 0, kStamp.size()).begin()),
            weights + " is not the one that this program was built for; run make again");
    loadKernels(folder);
    for (int64_t bytes : program.preparedBytes)
      prepared.push_back(keep(allocate(bytes), memory));
    for (int64_t bytes : program.exchangeBytes)
      exchange.push_back(allocateZeros(bytes));
    fault = {allocateZeros(sizeof(FaultFlags))};
    runNumber = {allocateZeros(sizeof(int64_t))};

    std::vector<Handle> passing;
    weight.resize(kWeights.size());
    loadWeights(weights, program.residentWeights, memory);
    loadWeights(weights, program.passingWeights, passing);
    arena = {keep(allocate(program.prepareArenaBytes), passing)};
    program.prepare(*this);
    wait();
    passing.clear();
    arena = {keep(allocate(program.arenaBytes), memory)};
  }

  ~Launcher() { (void)hipDeviceSynchronize(); }

  void launch(int index, int64_t blocks, std::initializer_list<int64_t> arguments) override {
    if (blocks <= 0)
      return;
    const Kernel &kernel = program.kernels[index];
    require(blocks <= UINT32_MAX / kernel.threads, "a launch has too many threads");
    std::vector<void *> addresses;
    for (const int64_t &argument : arguments)
      addresses.push_back(const_cast<int64_t *>(&argument));
    check(hipModuleLaunchKernel(functions[index], blocks, 1, 1, kernel.threads, 1, 1,
                                kernel.ldsBytes, stream, addresses.data(), nullptr));
  }

  void read(int dimension, int64_t address) override {
    // After a fault, what would have ended a loop may never come.
    wait();
    int64_t size = 0;
    download(&size, pointerTo(address), sizeof size, stream);
    admit(kDimensions[dimension], size);
    d[dimension] = size;
  }

  void wait() {
    FaultFlags flags;
    download(&flags, pointerTo(fault[0]), sizeof flags, stream);
    if (flags.badIndex || flags.stalled)
      upload(pointerTo(fault[0]), std::vector<char>(sizeof flags), stream);
    require(!flags.stalled, "a kernel's blocks waited too long for one another");
    require(!flags.badIndex, "an index is out of range, or a size is past its bound");
  }

  /// The last stream may be gone, so this waits for all.
  void moveTo(hipStream_t next) {
    if (isBusy && next != stream)
      check(hipDeviceSynchronize());
    stream = next;
  }

  const Program &program;
  /// Whether a run has been queued since the last wait.
  bool isBusy = false;

private:
  struct FaultFlags {
    uint64_t badIndex, stalled;
  };

  static int64_t keep(const Handle &buffer, std::vector<Handle> &owner) {
    owner.push_back(buffer);
    return reinterpret_cast<int64_t>(buffer.get());
  }

  int64_t allocateZeros(int64_t bytes) {
    int64_t address = keep(allocate(bytes), memory);
    upload(pointerTo(address), std::vector<char>(bytes));
    return address;
  }

  void loadKernels(const std::string &folder) {
    for (const char *name : program.codeObjects) {
      hipModule_t module = nullptr;
      check(hipModuleLoadData(&module, images.emplace_back(readFile(folder + "/" + name)).data()));
      modules.emplace_back(module, hipModuleUnload);
    }
    for (const Kernel &kernel : program.kernels)
      check(hipModuleGetFunction(&functions.emplace_back(), modules[kernel.codeObject].get(),
                                 kernel.name));
  }

  void loadWeights(const std::string &path, const std::vector<int> &indices,
                   std::vector<Handle> &owner) {
    for (int index : indices) {
      auto [offset, bytes, checksum] = kWeights[index];
      std::vector<char> data = readFile(path, kStamp.size() + offset, bytes);
      require(checksumOf({data.data(), data.size()}) == checksum, path + " is damaged");
      weight[index] = keep(allocate(bytes), owner);
      upload(pointerTo(weight[index]), std::move(data));
    }
  }

  hipStream_t stream = nullptr;
  /// HIP keeps a pointer to each.
  std::vector<std::vector<char>> images;
  std::vector<std::shared_ptr<ihipModule_t>> modules;
  std::vector<hipFunction_t> functions;
  std::vector<Handle> memory;
};

Model::Model(const std::string &folder) : launcher(std::make_unique<Launcher>(folder)) {}
Model::~Model() = default;

std::vector<Dimension> Model::ranges() {
  std::vector<Dimension> ranges;
  for (int index : kRanges)
    ranges.push_back(kDimensions[index]);
  return ranges;
}

void Model::resize(const Sizes &sizes) {
  require(sizes.size() == kRanges.size(), "give one size for each range");
  for (size_t i = 0; i < sizes.size(); ++i)
    admit(kDimensions[kRanges[i]], sizes[i]);
  for (size_t i = 0; i < sizes.size(); ++i)
    launcher->d[kRanges[i]] = sizes[i];
}

std::vector<Tensor> Model::inputs() const { return inputsOf(*launcher); }
std::vector<Tensor> Model::outputs() const { return outputsOf(*launcher); }

static Sizes addressesOf(const std::vector<Tensor> &tensors, const std::vector<void *> &pointers,
                         const std::vector<void *> &others) {
  Sizes addresses;
  for (const Tensor &tensor : tensors) {
    void *pointer = pointers[addresses.size()];
    int64_t address = addresses.emplace_back(reinterpret_cast<int64_t>(pointer));
    std::string name = tensor.name;
    require(tensor.bytesAt(tensor.room) == 0 || (address != 0 && address % 16 == 0),
            "the buffer of " + name + " is null or not aligned to 16 bytes");
    if (tensor.sharedWith < 0)
      continue;
    require(pointer == others[tensor.sharedWith], name + " must share its buffer");
    require(tensor.shape <= tensor.room, name + " would outgrow its buffer");
  }
  return addresses;
}

/// An input that grows in place counts as its output.
static void requireApart(const std::vector<Tensor> &inputs, const std::vector<Tensor> &outputs,
                         const Context &c) {
  auto compare = [&](size_t output, const Tensor &other, int64_t start) {
    const Tensor &own = outputs[output];
    int64_t ownStart = c.output[output];
    if (max(ownStart, start) <
        min(ownStart + own.bytesAt(own.room), start + other.bytesAt(other.room)))
      throw std::runtime_error(std::string(own.name) + " overlaps " + other.name);
  };
  for (size_t output = 0; output < outputs.size(); ++output) {
    for (size_t i = 0; i < inputs.size(); ++i)
      if (inputs[i].sharedWith < 0)
        compare(output, inputs[i], c.input[i]);
    for (size_t i = 0; i < output; ++i)
      compare(output, outputs[i], c.output[i]);
  }
}

void Model::run(hipStream_t stream, const std::vector<void *> &inputBuffers,
                const std::vector<void *> &outputBuffers) {
  std::vector<Tensor> given = inputs(), made = outputs();
  require(inputBuffers.size() == given.size() && outputBuffers.size() == made.size(),
          "give one buffer for each input and output");
  launcher->input = addressesOf(given, inputBuffers, outputBuffers);
  launcher->output = addressesOf(made, outputBuffers, inputBuffers);
  requireApart(given, made, *launcher);
  launcher->moveTo(stream);
  launcher->isBusy = true;
  launcher->program.run(*launcher);
}

void Model::wait(hipStream_t stream) {
  launcher->moveTo(stream);
  launcher->isBusy = false;
  launcher->wait();
}

} // namespace model
