// Runs the model once, on files of raw, row-major elements. A shared buffer's file is all of it.

#include "model.h"
#include "support.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>

using namespace model;
namespace fs = std::filesystem;

/// Replaces no file until all have been written.
class OutputFiles {
public:
  ~OutputFiles() {
    for (const std::string &path : staged)
      std::remove(temporaryOf(path).c_str());
  }

  void add(const std::string &path, const std::vector<char> &bytes) {
    // A device or a pipe has nothing to keep.
    bool isStream = fs::exists(path) && !fs::is_regular_file(path);
    std::ofstream file(isStream ? path
                                : temporaryOf(staged.emplace_back(fs::weakly_canonical(path))),
                       std::ios::binary);
    file.write(bytes.data(), bytes.size());
    file.close();
    require(file.good(), "cannot write " + path);
  }

  void commit() {
    for (const std::string &path : staged)
      fs::rename(temporaryOf(path), path);
  }

private:
  static std::string temporaryOf(const std::string &path) {
    return path + ".part" + std::to_string(getpid());
  }

  std::vector<std::string> staged;
};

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

static void writeOutput(const Tensor &tensor, void *buffer, const std::string &path,
                        OutputFiles &files) {
  std::vector<char> bytes(tensor.bytesAt(tensor.sharedWith < 0 ? tensor.shape : tensor.room));
  download(bytes.data(), buffer, bytes.size());
  files.add(path, bytes);
  std::string shape;
  for (int64_t extent : tensor.shape)
    shape += (shape.empty() ? "" : ", ") + std::to_string(extent);
  std::printf("%s: %s[%s]\n", tensor.name, tensor.type, shape.c_str());
}

int main(int argc, char **argv) try {
  Model model(fs::read_symlink("/proc/self/exe").parent_path().parent_path());
  requireUsage(model, argc - 1);
  Sizes sizes;
  while (sizes.size() < Model::ranges().size())
    sizes.push_back(std::stoll(*++argv));
  model.resize(sizes);
  char **outputPaths = argv + 1 + model.inputs().size();
  for (char **output = outputPaths; *output; ++output)
    for (char **other = argv + 1; other != output; ++other)
      require(fs::is_character_file(*output) || fs::weakly_canonical(fs::absolute(*output)) !=
                                                    fs::weakly_canonical(fs::absolute(*other)),
              std::string(*output) + " is given twice; give each output a file of its own");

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
  OutputFiles files;
  for (const Tensor &tensor : model.outputs())
    writeOutput(tensor, *buffer++, *++argv, files);
  files.commit();
} catch (const std::exception &error) {
  std::fprintf(stderr, "run: %s\n", error.what());
  return 2;
}
