#include "KernelSet.h"

#include "rx/Runtime/Plan.h"
#include "rx/Support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace rx {

static std::string textWithName(const EmittedKernel &kernel, StringRef name) {
  return llvm::join(llvm::split(kernel.text, kernel.name), name);
}

static EmittedKernel sizesKernel() {
  constexpr int64_t kThreads = 64, kPitch = kBufferAlignment / sizeof(int64_t);
  std::string parameters, stores;
  for (int64_t index = 0; index < kSizesPerLaunch; ++index) {
    parameters += llvm::formatv(", I64 size{0}", index);
    stores += llvm::formatv("  storeOne(sizes + {0}, size{1});\n", index * kPitch, index);
  }
  return {kSizesKernel.str(),
          llvm::formatv("\nnamespace rx {{\nRX_KERNEL({1}, 1) {0}(I64 *sizes{2}) {{\n"
                        "  if (arch::thread() > 0)\n    return;\n{3}}\n"
                        "RX_EXPORT({0}, {1})\n} // namespace rx\n",
                        kSizesKernel, kThreads, parameters, stores),
          kThreads};
}

EmittedModule joinKernels(ArrayRef<const EmittedModule *> buckets, bool writesSizes) {
  constexpr size_t kNameDigits = 12;
  EmittedModule joined;
  SetVector<StringRef> headers;
  llvm::StringMap<size_t> indexByText;
  for (const EmittedModule *bucket : buckets) {
    headers.insert_range(bucket->headers);
    std::vector<size_t> indices;
    for (const EmittedKernel &kernel : bucket->kernels) {
      std::string text = textWithName(kernel, "");
      auto [entry, isNew] = indexByText.try_emplace(text, joined.kernels.size());
      indices.push_back(entry->second);
      if (!isNew)
        continue;
      EmittedKernel &renamed = joined.kernels.emplace_back(kernel);
      if (buckets.size() == 1)
        continue;
      // A name is a label and a number.
      renamed.name = toText(StringRef(kernel.name).rsplit('_').first.str(), '_',
                            digestOf(std::array<std::string_view, 1>{text}).substr(0, kNameDigits));
      renamed.text = textWithName(kernel, renamed.name);
    }
    for (auto [op, index] : bucket->kernelIndex)
      joined.kernelIndex[op] = indices[index];
  }
  if (writesSizes)
    joined.kernels.push_back(sizesKernel());
  joined.prelude = deviceHeaderText(headers.getArrayRef());
  return joined;
}

} // namespace rx
