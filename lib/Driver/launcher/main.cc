// Runs the model once, on files of raw, row-major elements. A shared buffer's file is all of it.

#include "model.h"
#include "support.h"

#include <unistd.h>

#include <cstdio>

using namespace model;

static std::string projectFolder() {
  std::string program(4096, 0);
  program.resize(std::max<ssize_t>(readlink("/proc/self/exe", program.data(), program.size()), 0));
  return program.substr(0, program.rfind('/')) + "/..";
}

static void requireUsage(const Model &model, size_t argumentCount) {
  std::string usage = "usage: run";
  for (const Dimension &range : Model::ranges())
    usage += std::string(" <size of ") + range.name + ">";
  for (const auto &tensors : {model.inputs(), model.outputs()})
    for (const Tensor &tensor : tensors)
      usage += std::string(" <file of ") + tensor.name + ">";
  require(argumentCount == Model::ranges().size() + model.inputs().size() + model.outputs().size(),
          usage);
}

static void writeOutput(const Tensor &tensor, void *buffer, const std::string &path) {
  std::vector<char> bytes(tensor.bytesAt(tensor.sharedWith < 0 ? tensor.shape : tensor.room));
  download(bytes.data(), buffer, bytes.size());
  std::ofstream file(path, std::ios::binary);
  require(file.write(bytes.data(), bytes.size()).flush().good(), "cannot write " + path);
  std::string shape;
  for (int64_t extent : tensor.shape)
    shape += (shape.empty() ? "" : ", ") + std::to_string(extent);
  std::printf("%s: %s[%s]\n", tensor.name, tensor.type, shape.c_str());
}

int main(int argc, char **argv) try {
  Model model(projectFolder());
  requireUsage(model, argc - 1);
  Sizes sizes;
  while (sizes.size() < Model::ranges().size())
    sizes.push_back(std::stoll(*++argv));
  model.resize(sizes);

  std::vector<Handle> memory;
  auto allocateFor = [&](const Tensor &tensor) {
    return memory.emplace_back(allocate(tensor.bytesAt(tensor.room))).get();
  };
  std::vector<void *> inputs, outputs;
  for (const Tensor &tensor : model.inputs()) {
    std::vector<char> bytes = readFile(*++argv);
    require(static_cast<int64_t>(bytes.size()) == tensor.bytesAt(tensor.room),
            std::string(*argv) + " does not have the size of " + tensor.name);
    upload(inputs.emplace_back(allocateFor(tensor)), std::move(bytes));
  }
  for (const Tensor &tensor : model.outputs())
    outputs.push_back(tensor.sharedWith < 0 ? allocateFor(tensor) : inputs[tensor.sharedWith]);

  model.run(nullptr, inputs, outputs);
  model.wait(nullptr);
  auto buffer = outputs.begin();
  for (const Tensor &tensor : model.outputs())
    writeOutput(tensor, *buffer++, *++argv);
} catch (const std::exception &error) {
  std::fprintf(stderr, "run: %s\n", error.what());
  return 2;
}
