#include "Plugin.h"

#include <nlohmann/json.hpp>

namespace rx {

constexpr std::string_view kProject = R"([build-system]
requires = ["setuptools>=61"]
build-backend = "setuptools.build_meta"

[project]
name = "rocm-graph-plugin"
version = "1"
description = "Kernels from rocm-graph optimize. Install the rocm_graph package first."

[project.entry-points."vllm.general_plugins"]
rocm_graph = "rocm_graph_plugin:register_with_vllm"

[tool.setuptools]
packages = ["rocm_graph_plugin"]
package-data = { rocm_graph_plugin = ["kernels.json", "*.rxp"] }
)";

constexpr std::string_view kModule = R"("""Kernels that `rocm-graph optimize` generated."""

from pathlib import Path

from rocm_graph import replace

kernels = replace.Kernels(Path(__file__).parent)
replace.define_operators(kernels)


def apply(model):
    return replace.in_model(model, kernels)


def register_with_vllm():
    replace.in_vllm(kernels)
)";

Result<> writePlugin(const Path &folder, const std::string &target,
                     std::span<const PluginKernel> kernels) {
  Path module = folder / "rocm_graph_plugin";
  RX_TRY(createFolder(module));
  StagedFiles files;
  using Json = nlohmann::ordered_json;
  Json manifest = {{"version", 1}, {"target", target}, {"kernels", Json::array()}};
  for (const PluginKernel &kernel : kernels) {
    RX_TRY(files.add(module / kernel.package.filename(), RX_TRY(mapFile(kernel.package)).view));
    manifest["kernels"].push_back({{"operator", kernel.recipe.name},
                                   {"type", kernel.recipe.type},
                                   {"row", kernel.recipe.row},
                                   {"rows", {kernel.leastRows, kernel.mostRows}},
                                   {"file", kernel.package.filename().string()}});
  }
  RX_TRY(files.add(module / "kernels.json", manifest.dump(1) + '\n'));
  RX_TRY(files.add(module / "__init__.py", kModule));
  RX_TRY(files.add(folder / "pyproject.toml", kProject));
  return files.commit();
}

} // namespace rx
