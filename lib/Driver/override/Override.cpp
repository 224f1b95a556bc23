#include "Override.h"

#include "Proposal.h"
#include "rx/IR/Ranged.h"

#include "llvm/ADT/StringExtras.h"

namespace rx {

constexpr StringLiteral kNamePrefix = "override_";

void setOverride(Operation *kernel, StringRef text) {
  kernel->setAttr(kOverrideAttr, StringAttr::get(kernel->getContext(), text));
}

Result<Overrides> Overrides::read(ArrayRef<Path> paths) {
  Overrides overrides;
  for (const Path &path : paths) {
    Result<Proposal> proposal = Proposal::parse(RX_TRY(Proposal::readText(path)));
    if (!proposal)
      return fail("cannot use '", path.string(), "': ", proposal.error());
    std::string site = Proposal::siteOf(proposal->text);
    if (site.empty())
      return fail("'", path.string(), "' has no line '// site: S'; see `rocm-graph kernels`");
    if (!overrides.bySite.try_emplace(site, File{path, proposal->text}).second)
      return fail("two files override site ", site, "; drop one");
  }
  return overrides;
}

const Overrides::File *Overrides::fileFor(const std::string &site) const {
  auto found = bySite.find(site);
  return found == bySite.end() ? nullptr : &found->second;
}

void Overrides::apply(ArrayRef<Site> sites) {
  for (const Site &site : sites)
    if (auto found = bySite.find(site.record.key.site); found != bySite.end()) {
      found->second.isUsed = true;
      for (Operation *op : site.ops)
        setOverride(op, found->second.text);
    }
}

Result<> Overrides::checkAllWereUsed() const {
  for (const auto &[site, file] : bySite)
    if (!file.isUsed)
      return fail("no kernel is site ", site, ", which '", file.path.string(),
                  "' overrides; give the model and the options that it was written for");
  return {};
}

bool isHandWritten(const EmittedKernel &kernel) { return kernel.name.starts_with(kNamePrefix); }

SmallVector<StringRef> parametersOf(const EmittedKernel &generated) {
  StringRef list = StringRef(generated.text).split(generated.name + "(").second.split(')').first;
  return llvm::map_to_vector(llvm::split(list, ','), [](StringRef each) { return each.trim(); });
}

std::string asProposal(const EmittedKernel &generated, StringRef site, int64_t blocks) {
  std::string text = toText("// site: ", site.str(), "\n// blocks: ", blocks, '\n');
  if (generated.dynamicLdsBytes > 0)
    text += toText("// lds: ", generated.dynamicLdsBytes, '\n');
  if (generated.exchangeBytes > 0)
    text += toText("// exchange: ", generated.exchangeBytes, '\n');
  StringRef code = StringRef(generated.text).split("namespace rx {\n").second;
  return text + llvm::join(llvm::split(code.rsplit("RX_EXPORT").first, generated.name),
                           StringRef(kProposalName));
}

static EmittedKernel emitProposal(KernelOp kernel, const EmittedKernel &generated,
                                  const Proposal &proposal) {
  bool exchanges = proposal.exchangeBytes > 0;
  bool reportsFaults = exchanges || !kernel.getBody()->getOps<GatherOp>().empty();
  SmallVector<StringRef> parameters = parametersOf(generated);
  parameters.truncate(kernel->getNumOperands() + kernel->getNumResults());
  if (reportsFaults)
    parameters.push_back("int *__restrict__ fault");
  std::vector<StringRef> headers = generated.headers;
  if (exchanges) {
    parameters.push_back("U64 *exchange");
    headers.emplace_back("arch/coherent.h");
  }
  std::string signature = llvm::join(parameters, ", ");
  std::string name = kNamePrefix.str() + shortDigestOf(signature + proposal.text);
  // A launch passes these arguments, whatever the kernel declares.
  std::string text = toText(
      "\nnamespace rx {\nstruct ", name, "_config {\n", "  static constexpr bool fits(void (*)(",
      signature, ")) { return true; }\n",
      "  static constexpr bool fits(...) { return false; }\n};\n", proposal.codeNamed(name),
      "static_assert(", name, "_config::fits(decltype(&", name, ")()), \"the parameters must be (",
      signature, ")\");\nRX_EXPORT(", name, ", ", proposal.threads, ")\n} // namespace rx\n");
  return {.name = name,
          .text = text,
          .threads = proposal.threads,
          .dynamicLdsBytes = targetOf(kernel).isAmd ? 0 : proposal.ldsBytes,
          .reportsFaults = reportsFaults,
          .exchangeBytes = proposal.exchangeBytes,
          .headers = std::move(headers)};
}

Result<> emitOverrides(ModuleOp module, EmittedModule &emitted) {
  SmallVector<KernelOp> ops;
  module.walk([&](KernelOp kernel) { ops.push_back(kernel); });
  std::vector<EmittedKernel> generated = std::exchange(emitted.kernels, {});
  llvm::StringMap<size_t> indexByName;
  for (KernelOp op : ops) {
    size_t &index = emitted.kernelIndex[op];
    EmittedKernel kernel = generated[index];
    if (auto text = op->getAttrOfType<StringAttr>(kOverrideAttr)) {
      if (op->hasAttr(kLiveAttr))
        return fail("a hand-written kernel needs fixed sizes");
      Proposal proposal = RX_TRY(Proposal::parse(text.getValue()));
      kernel = emitProposal(op, kernel, proposal);
      op.setGridAttr(ExtentsAttr::fixed(op.getContext(), proposal.blocks));
    }
    auto [entry, isNew] = indexByName.try_emplace(kernel.name, emitted.kernels.size());
    index = entry->second;
    if (isNew)
      emitted.kernels.push_back(std::move(kernel));
  }
  return {};
}

} // namespace rx
