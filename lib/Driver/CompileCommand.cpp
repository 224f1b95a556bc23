#include "Compiler.h"
#include "Overwrite.h"
#include "Report.h"
#include "package/Launcher.h"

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

static Result<> emitFiles(StagedFiles &files, const KeptFiles &kept, const Path &folder,
                          const Compilation &compilation) {
  ProjectFiles project = launcherOf(compilation.package);
  for (auto [program, sources] : llvm::zip_equal(compilation.package.programs, compilation.sources))
    for (auto [index, source, codeObject] : llvm::enumerate(sources, program.codeObjects)) {
      std::string stem = unitName(program, index);
      project[stem + ".hip"] = {{source}};
      project[stem + (findTarget(program.target)->isAmd ? ".hsaco" : ".cubin")] = {codeObject};
    }
  for (const auto &[name, pieces] : project) {
    Path path = folder / name;
    RX_TRY(kept.refuseToOverwrite(path));
    RX_TRY(createFolder(path.parent_path()));
    std::vector<std::string_view> views;
    for (const Bytes &piece : pieces)
      views.push_back(piece.view);
    RX_TRY(files.add(path, views));
  }
  return {};
}

Result<> CompileCommand::run(std::ostream &out) const {
  SetVector<const Target *> chosen = RX_TRY(chooseTargets(targets));
  KeptFiles kept(model, modelOptions);
  RX_TRY(kept.refuseToOverwrite(output));
  kept.add("the package", output);
  Compilation compilation = RX_TRY(compileModel(model, chosen.getArrayRef(), modelOptions));
  const Package &package = compilation.package;

  StagedFiles files;
  RX_TRY(writePackage(files, output, package));
  if (!emitFolder.empty())
    RX_TRY(emitFiles(files, kept, emitFolder, compilation));
  RX_TRY(files.commit());

  for (const Program &program : package.programs)
    out << summarize(package, program) << '\n';
  out << "Wrote " << output.string() << '\n';
  return {};
}

} // namespace rx
