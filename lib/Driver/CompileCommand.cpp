#include "Compiler.h"
#include "Launcher.h"
#include "Overwrite.h"
#include "Report.h"

namespace rx {

static Result<SetVector<const Target *>> chooseTargets(const std::vector<std::string> &names) {
  SetVector<const Target *> targets;
  for (const std::string &name : names)
    targets.insert(RX_TRY(targetNamed(name)));
  if (!targets.empty())
    return targets;
  Result<std::shared_ptr<Device>> gpu = openGpu();
  const Target *present = gpu ? findTarget((*gpu)->target()) : nullptr;
  if (!present)
    return fail(gpu ? "this GPU, " + (*gpu)->description() + ", is not a target" : gpu.error(),
                "; give --target, from ", listOf(kTargets, &Target::name));
  targets.insert(present);
  return targets;
}

static Result<> emitFiles(StagedFiles &files, const Path &folder, const Compilation &compilation) {
  RX_TRY(createFolder(folder));
  for (auto [program, sources] : llvm::zip_equal(compilation.package.programs, compilation.sources))
    for (auto [index, source, codeObject] : llvm::enumerate(sources, program.codeObjects)) {
      std::string stem = unitName(program, index);
      RX_TRY(files.add(folder / (stem + ".hip"), source));
      RX_TRY(files.add(folder / (stem + (findTarget(program.target)->isAmd ? ".hsaco" : ".cubin")),
                       codeObject.view));
    }
  return writeLauncher(files, folder / "launcher", compilation.package);
}

Result<> CompileCommand::run(std::ostream &out) const {
  SetVector<const Target *> chosen = RX_TRY(chooseTargets(targets));
  RX_TRY(refuseToOverwrite(output, model, modelOptions));
  Compilation compilation = RX_TRY(compileModel(model, chosen.getArrayRef(), modelOptions));
  const Package &package = compilation.package;

  StagedFiles files;
  RX_TRY(writePackage(files, output, package));
  if (!emitFolder.empty())
    RX_TRY(emitFiles(files, emitFolder, compilation));
  RX_TRY(files.commit());

  for (const Program &program : package.programs)
    out << summarize(package, program) << '\n';
  out << "Wrote " << output.string() << '\n';
  return {};
}

} // namespace rx
