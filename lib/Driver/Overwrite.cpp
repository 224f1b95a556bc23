#include "Overwrite.h"

#include "tune/Book.h"

namespace rx {
namespace fs = std::filesystem;

Result<> refuseToOverwrite(const Path &output, const Path &model, const ModelOptions &options,
                           const NamedFiles &inputs) {
  std::vector<std::pair<std::string, Path>> kept = {
      {"the model itself", model},
      {"the tuning database", databasePath(options.database)},
      {"the config file", options.configFile}};
  for (const Path &path : options.overrides)
    kept.emplace_back("a hand-written kernel", path);
  for (const NamedFiles *files : {&options.constants, &inputs})
    for (const auto &[name, path] : *files)
      kept.emplace_back(toText("the value of '", name, "'"), path);
  std::error_code ignored;
  // A database may not exist yet.
  auto resolved = [&](const Path &path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  for (const auto &[role, path] : kept)
    if (!path.empty() && (fs::equivalent(path, output, ignored) ||
                          (!resolved(path).empty() && resolved(path) == resolved(output))))
      return fail("'", output.string(), "' is ", role, "; choose another path for -o");
  return {};
}

} // namespace rx
