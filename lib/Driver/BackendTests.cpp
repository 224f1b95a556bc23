#include "BackendTests.h"

#include "llvm/Support/FileSystem.h"

#include <nlohmann/json.hpp>

namespace rx {
namespace fs = std::filesystem;

static bool exists(const Path &path) { return llvm::sys::fs::exists(path.string()); }

std::vector<Path> dataSetsOf(const Path &test) {
  std::vector<Path> sets;
  std::error_code error;
  for (fs::directory_iterator entry(test, error), end; entry != end; entry.increment(error))
    if (entry->path().filename().string().starts_with("test_data_set"))
      sets.push_back(entry->path());
  llvm::sort(sets);
  return sets;
}

Result<std::vector<Path>> findBackendTests(const Path &root) {
  std::vector<Path> tests;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, error), end; entry != end;
       entry.increment(error))
    if (const Path &path = entry->path();
        path.filename() == kBackendTestModel && !dataSetsOf(path.parent_path()).empty())
      tests.push_back(path.parent_path());
  if (error)
    return fail("cannot search '", root.string(), "': ", error.message(), "; check the path");
  if (tests.empty())
    return fail("'", root.string(), "' holds no backend test; give a model, or a folder with ",
                kBackendTestModel, " and test_data_set_0 somewhere in it");
  llvm::sort(tests);
  return tests;
}

/// `stem_0.pb`, `stem_1.pb` and so on.
static std::vector<std::string> numberedFiles(const Path &folder, const char *stem) {
  std::vector<std::string> files;
  for (Path file; rx::exists(file = folder / toText(stem, '_', files.size(), ".pb"));)
    files.push_back(file.string());
  return files;
}

/// The tensors of the sequence or optional `name`, as the package names them. Nothing if it is an
/// empty optional.
static Result<std::optional<std::vector<TensorFile>>> readContainer(Workspace &workspace,
                                                                    const OnnxInterface &interface,
                                                                    const std::string &name,
                                                                    const std::string &file) {
  auto tensors = RX_TRY(workspace.check(
      readContainerProto(workspace.context(), file, interface.optionals.contains(name))));
  if (!tensors)
    return std::nullopt;
  std::vector<TensorFile> named;
  for (auto [index, tensor] : llvm::enumerate(*tensors))
    named.push_back({interface.sequences.contains(name) ? elementName(name, index) : name, tensor});
  return named;
}

Result<DataSet> readDataSet(Workspace &workspace, const Path &folder) {
  std::string model = (folder.parent_path() / kBackendTestModel).string();
  OnnxInterface interface = RX_TRY(workspace.check(readOnnxInterface(workspace.context(), model)));
  std::vector<std::string> inputs = numberedFiles(folder, "input");
  std::vector<std::string> outputs = numberedFiles(folder, "output");
  if (inputs.size() > interface.inputs.size() || outputs.size() != interface.outputs.size())
    return fail("'", folder.string(), "' has ", inputs.size(), " inputs and ", outputs.size(),
                " outputs, but the model has ", interface.inputs.size(), " and ",
                interface.outputs.size());
  auto isTensor = [&](const std::string &name) {
    return !interface.sequences.contains(name) && !interface.optionals.contains(name);
  };
  auto readTensor = [&](const std::string &file) {
    return workspace.check(readTensorProto(workspace.context(), file));
  };

  DataSet set;
  for (auto [file, name] : llvm::zip_first(inputs, interface.inputs)) {
    if (isTensor(name)) {
      // Files go by position, but only their names can say which of several initializers they feed.
      TensorFile input = RX_TRY(readTensor(file));
      bool byName = inputs.size() < interface.inputs.size() &&
                    llvm::is_contained(interface.inputs, input.name);
      set.inputs[byName ? input.name : name] = input.tensor;
    } else if (auto tensors = RX_TRY(readContainer(workspace, interface, name, file))) {
      if (interface.sequences.contains(name))
        set.dimensions[lengthName(name)] = std::ssize(*tensors);
      for (const TensorFile &input : *tensors)
        set.inputs[input.name] = input.tensor;
    } else {
      set.dimensions[presenceName(name)] = 0;
    }
  }
  for (auto [file, name] : llvm::zip_equal(outputs, interface.outputs)) {
    if (isTensor(name))
      set.outputs.push_back({name, RX_TRY(readTensor(file)).tensor});
    else if (auto tensors = RX_TRY(readContainer(workspace, interface, name, file)))
      llvm::append_range(set.outputs, *tensors);
  }
  return set;
}

Result<Tolerance> readTolerance(const Path &test, ElementType element) {
  Tolerance tolerance{.absolute = 1e-7, .relative = 1e-3};
  if (Path path = test / "data.json"; rx::exists(path)) {
    Bytes file = RX_TRY(mapFile(path));
    auto json = nlohmann::json::parse(file.view, nullptr, /*allow_exceptions=*/false);
    auto read = [&](const char *key, double &value) {
      if (json.contains(key) && json[key].is_number())
        value = json[key];
      return !json.contains(key) || json[key].is_number();
    };
    if (!json.is_object() || !read("atol", tolerance.absolute) || !read("rtol", tolerance.relative))
      return fail("'", path.string(), "' is not a JSON object whose atol and rtol are numbers");
  }
  if (element.kind == NumberKind::BrainFloat)
    tolerance.relative = std::max(tolerance.relative, 0x1p-6);
  return tolerance;
}

} // namespace rx
