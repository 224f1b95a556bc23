#include "RandomInputs.h"

namespace rx {

Bytes randomElements(const Port &port, int64_t count, std::mt19937_64 &generator) {
  std::normal_distribution<double> floats;
  std::uniform_int_distribution<int64_t> integers(port.sampleMin, port.sampleMax);
  // A mask that is mostly set, and set at its start, seldom hides a whole row.
  std::bernoulli_distribution isSet(0.75);
  bool isMask = port.sampleMin == 0 && port.sampleMax == 1;

  std::string bytes(count * port.element.bytes, 0);
  for (int64_t i = 0; i < count; ++i) {
    char *element = &bytes[i * port.element.bytes];
    if (port.element.isFloat())
      port.element.store(floats(generator), element);
    else if (isMask)
      port.element.store(i == 0 || isSet(generator) ? 1 : 0, element);
    else
      port.element.store(integers(generator), element);
  }
  return Bytes::own(port.element.isPacked() ? packCodes(bytes, port.element.bits())
                                            : std::move(bytes));
}

} // namespace rx
