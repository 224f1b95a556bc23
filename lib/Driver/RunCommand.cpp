#include "Machine.h"
#include "OutputNames.h"
#include "Workspace.h"
#include "rx/Runtime/Inputs.h"
#include "rx/Support/Npy.h"

namespace rx {

Result<> RunCommand::run(std::ostream &out) const {
  Package contents = RX_TRY(readPackage(package));
  NamedTensors tensors = RX_TRY(readNpyFiles(inputs));
  RX_TRY(checkInputs(contents, tensors));
  Machine machine = RX_TRY(Machine::choose(deviceOptions, contents.programs.front().target));
  RX_TRY(contents.programFor(machine.target));
  machine.announce();

  std::vector<HostTensor> outputs = RX_TRY(machine.runOnce(contents, tensors));

  std::vector<std::string> names;
  for (const Port &port : contents.outputs)
    names.push_back(port.name);
  std::vector<std::string> fileNames = fileNamesFor(names);
  RX_TRY(createFolder(outputFolder));
  StagedFiles files;
  for (auto [fileName, output] : llvm::zip_equal(fileNames, outputs))
    RX_TRY(writeNpy(files, outputFolder / fileName, output));
  RX_TRY(files.commit());
  for (auto [name, fileName, output] : llvm::zip_equal(names, fileNames, outputs))
    out << name << ": " << output.type << " -> " << (outputFolder / fileName).string() << '\n';
  return {};
}

} // namespace rx
