#include "Machine.h"
#include "OutputNames.h"
#include "Overwrite.h"
#include "Report.h"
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

  std::vector<std::string> names;
  for (const Port &port : contents.outputs)
    names.push_back(port.name);
  std::vector<std::string> fileNames = fileNamesFor(names);
  KeptFiles kept;
  kept.add("the package itself", package);
  kept.add(inputs);
  for (const std::string &fileName : fileNames)
    RX_TRY(kept.refuseToOverwrite(outputFolder / fileName));

  machine.announce();
  std::vector<HostTensor> outputs = RX_TRY(machine.runOnce(contents, tensors));
  RX_TRY(createFolder(outputFolder));
  StagedFiles files;
  for (auto [fileName, output] : llvm::zip_equal(fileNames, outputs))
    RX_TRY(writeNpy(files, outputFolder / fileName, output));
  RX_TRY(files.commit());
  for (auto [name, fileName, output] : llvm::zip_equal(names, fileNames, outputs))
    out << printable(name) << ": " << output.type << " -> " << (outputFolder / fileName).string()
        << '\n';
  return {};
}

} // namespace rx
