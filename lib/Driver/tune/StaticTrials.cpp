#include "StaticTrials.h"

#include "../sampled/SampleBlocks.h"
#include "KernelTrials.h"
#include "rx/Passes/Spaces.h"

namespace rx {

int64_t residentsOf(const KernelInfo &kernel, const Target &target) {
  constexpr int64_t kRegisterGranule = 8;
  int64_t registers = llvm::alignTo(std::max<int64_t>(kernel.vgprs, 1), kRegisterGranule);
  return residentBlocks(target, kernel.threads, registers, kernel.ldsBytes);
}

namespace {

class Modelled : public Contender {
public:
  Modelled(Program program, double microseconds, uint64_t seed)
      : program(std::move(program)), microseconds(microseconds), seed(seed) {}

  Result<std::optional<Flaw>> check(Contender &) override {
    std::ostringstream ignored;
    Result<std::string> verdict =
        checkSampledBlocks(*Workspace::create(), program, seed, /*counts=*/false, ignored);
    return verdict ? std::nullopt : std::optional(Flaw{verdict.error()});
  }

  Result<std::vector<double>> time(int samples) override {
    return std::vector(samples, microseconds);
  }

private:
  Program program;
  double microseconds;
  uint64_t seed;
};

} // namespace

Result<std::shared_ptr<Contender>> buildStatically(const Site &site, const Config &config,
                                                   uint64_t seed) {
  std::shared_ptr<Workspace> workspace = Workspace::create();
  LoneKernel built = RX_TRY(buildCandidate(*workspace, site, config));
  OwningOpRef<ModuleOp> module = RX_TRY(workspace->parse(site.standalone));
  const Target &target = targetOf(*module);
  double seconds = modelledSeconds(cast<KernelOp>(subjectOf(*module)), target, config,
                                   residentsOf(built.program.kernels.front(), target));
  return std::make_shared<Modelled>(std::move(built.program), 1e6 * seconds, seed);
}

} // namespace rx
