#include "Overwrite.h"

#include "rx/Import/ExternalFiles.h"
#include "tune/Book.h"

namespace rx {
namespace fs = std::filesystem;

/// It need not exist yet, as a database or a folder for outputs may not.
static Path resolved(const Path &path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

KeptFiles::KeptFiles(const Path &model, const ModelOptions &options) {
  add("the model itself", model);
  for (const Path &path : externalFilesOf(model))
    add("the model's external data", path);
  add("the tuning database", databasePath(options.database));
  add("the config file", options.configFile);
  for (const Path &path : options.overrides)
    add("a hand-written kernel", path);
  add(options.constants);
}

void KeptFiles::add(std::string role, const Path &path) {
  if (!resolved(path).empty())
    roles.emplace(resolved(path), std::move(role));
}

void KeptFiles::add(const NamedFiles &values) {
  for (const auto &[name, path] : values)
    add(toText("the value of '", name, "'"), path);
}

Result<> KeptFiles::refuseToOverwrite(const Path &output) const {
  Path written = resolved(output);
  std::error_code ignored;
  for (const auto &[path, role] : roles)
    if (path == written || fs::equivalent(path, written, ignored))
      return fail("'", output.string(), "' is ", role, "; choose another path for -o");
  return {};
}

Result<> refuseToOverwrite(const Path &output, const Path &model, const ModelOptions &options,
                           const NamedFiles &inputs) {
  KeptFiles kept(model, options);
  kept.add(inputs);
  return kept.refuseToOverwrite(output);
}

} // namespace rx
