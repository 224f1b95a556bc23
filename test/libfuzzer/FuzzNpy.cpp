#include "Harness.h"
#include "rx/Support/Npy.h"

using namespace rx;
using namespace rx::fuzz;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Result<HostTensor> tensor = parseNpy({textOf(data, size)});
  if (!tensor)
    return 0;
  ++acceptedCount;
  for (int64_t index = 0; index < tensor->type.count(); ++index)
    tensor->at(index);

  Path path = scratchPath("copy.npy");
  StagedFiles files;
  expectValue(writeNpy(files, path, *tensor));
  expectValue(files.commit());
  HostTensor copy = expectValue(readNpy(path));
  expect(copy.type == tensor->type && copy.data.view == tensor->data.view, "a copy is the same");
  return 0;
}
