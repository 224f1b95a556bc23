// Stands in for libFuzzer: runs a harness on each file named, and on a few mutations of it.
#include "Harness.h"

#include <random>

using namespace rx;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t) {
  static std::minstd_rand random;
  if (size > 0)
    data[random() % size] = static_cast<uint8_t>(random());
  return size;
}

int main(int argc, char **argv) {
  constexpr unsigned kMutations = 3;
  unsigned seed = 0;
  for (const char *path : std::span(argv + 1, argc - 1)) {
    Bytes file = fuzz::expectValue(mapFile(path));
    std::vector<uint8_t> input(file.view.begin(), file.view.end());
    fuzz::acceptedCount = 0;
    LLVMFuzzerTestOneInput(input.data(), input.size());
    std::cout << (fuzz::acceptedCount ? "accepted " : "refused ") << path << std::endl;
    for (unsigned round = 0; round < kMutations; ++round) {
      size_t size = input.size();
      input.resize(2 * size + 1);
      input.resize(LLVMFuzzerCustomMutator(input.data(), size, input.size(), ++seed));
      LLVMFuzzerTestOneInput(input.data(), input.size());
    }
  }
}
