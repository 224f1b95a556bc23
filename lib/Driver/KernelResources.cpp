#include "Toolchain.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/Endian.h"

namespace rx {
namespace {
using Elf = llvm::object::ELF64LEFile;

struct Resources {
  std::optional<int64_t> vgprs;
  int64_t ldsBytes = 0, scratchBytes = 0;
};
using ResourcesByKernel = std::map<std::string, Resources, std::less<>>;

template <class T>
Result<T> toResult(llvm::Expected<T> expected) {
  if (!expected)
    return fail("cannot read a code object: ", llvm::toString(expected.takeError()));
  return std::move(*expected);
}

/// The AMDGPU metadata note is a MessagePack map. On gfx942 `.vgpr_count` includes the AGPRs.
void readAmdMetadata(llvm::StringRef note, ResourcesByKernel &resources) {
  llvm::msgpack::Document document;
  if (!document.readFromBlob(note, /*Multi=*/false))
    return;
  for (llvm::msgpack::DocNode &node :
       document.getRoot().getMap()["amdhsa.kernels"].getArray(true)) {
    llvm::msgpack::MapDocNode &kernel = node.getMap();
    auto number = [&](llvm::StringRef key) { return static_cast<int64_t>(kernel[key].getUInt()); };
    resources[kernel[".name"].getString().str()] = {number(".vgpr_count"),
                                                    number(".group_segment_fixed_size"),
                                                    number(".private_segment_fixed_size")};
  }
}

Result<> readCodeObject(const Elf &elf, ResourcesByKernel &resources) {
  for (const Elf::Elf_Shdr &section : RX_TRY(toResult(elf.sections()))) {
    if (section.sh_type != llvm::ELF::SHT_NOTE)
      continue;
    llvm::Error error = llvm::Error::success();
    for (Elf::Elf_Note note : elf.notes(section, error))
      if (note.getType() == llvm::ELF::NT_AMDGPU_METADATA)
        readAmdMetadata(note.getDescAsStringRef(section.sh_addralign), resources);
    if (error)
      return fail("cannot read a code object: ", llvm::toString(std::move(error)));
  }
  return {};
}

/// A cubin's `.nv.info` section is a list of records: a format byte, an attribute byte, and 16
/// bits that are a value or a payload's size. Our sm_90 kernels have no static LDS to read.
Result<> readCubin(const Elf &elf, ResourcesByKernel &resources) {
  using namespace llvm::support::endian;
  constexpr uint8_t kHasPayload = 4, kFrameSize = 0x11, kRegisterCount = 0x2f;
  for (const Elf::Elf_Shdr &section : RX_TRY(toResult(elf.sections()))) {
    if (RX_TRY(toResult(elf.getSectionName(section))) != ".nv.info")
      continue;
    const Elf::Elf_Shdr *symbols = RX_TRY(toResult(elf.getSection(section.sh_link)));
    llvm::StringRef names = RX_TRY(toResult(elf.getStringTableForSymtab(*symbols)));
    llvm::ArrayRef<uint8_t> rest = RX_TRY(toResult(elf.getSectionContents(section)));
    while (rest.size() >= 4) {
      llvm::ArrayRef<uint8_t> record =
          rest.take_front(4 + (rest[0] == kHasPayload ? read16le(&rest[2]) : 0));
      rest = rest.drop_front(record.size());
      if (record.size() != 12 || (record[1] != kFrameSize && record[1] != kRegisterCount))
        continue;
      const Elf::Elf_Sym *symbol = RX_TRY(toResult(elf.getSymbol(symbols, read32le(&record[4]))));
      Resources &kernel = resources[RX_TRY(toResult(symbol->getName(names))).str()];
      if (record[1] == kFrameSize)
        kernel.scratchBytes = read32le(&record[8]);
      else
        kernel.vgprs = read32le(&record[8]);
    }
  }
  return {};
}

} // namespace

Result<> readKernelResources(const Target &target, Program &program) {
  ResourcesByKernel resources;
  for (const Bytes &codeObject : program.codeObjects) {
    Elf elf = RX_TRY(toResult(Elf::create(codeObject.view)));
    RX_TRY(target.isAmd ? readCodeObject(elf, resources) : readCubin(elf, resources));
  }
  for (KernelInfo &kernel : program.kernels) {
    const auto &[vgprs, ldsBytes, scratchBytes] = resources[kernel.name];
    if (!vgprs)
      return fail("internal error: the code for ", target.name, " does not describe ", kernel.name);
    kernel.vgprs = *vgprs;
    kernel.ldsBytes = ldsBytes;
    kernel.scratchBytes = scratchBytes;
  }
  return {};
}

} // namespace rx
