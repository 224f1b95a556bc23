#pragma once

#include "Gpu.h"

namespace rx::ort {

/// Copies tensors between the host and `gpus`.
class Transfer : public OrtDataTransferImpl {
public:
  explicit Transfer(const std::vector<std::unique_ptr<Gpu>> &gpus);

private:
  Gpu *holderOf(const OrtMemoryDevice *memory) const;
  void copy(Ort::ConstValue source, Ort::UnownedValue destination) const;

  const std::vector<std::unique_ptr<Gpu>> &gpus;
};

} // namespace rx::ort
