// The parts of `Session` that run a package on tensors in host memory.

#include "rx/Runtime/Session.h"

namespace rx {

/// Calls `copy(offset in the buffer, offset in the dense tensor, bytes)` for each contiguous piece.
static Result<> forEachPiece(const Port &port, const HostType &type,
                             const std::function<Result<>(int64_t, int64_t, int64_t)> &copy) {
  if (type.bytes() == 0)
    return {};
  int64_t pieces = 1;
  for (int64_t axis = 0; port.cache && axis < port.cache->axis; ++axis)
    pieces *= type.shape[axis];
  int64_t bytes = type.bytes() / pieces, pitch = port.inBuffer(type).bytes() / pieces;
  for (int64_t piece = 0; piece < pieces; ++piece)
    RX_TRY(copy(piece * pitch, piece * bytes, bytes));
  return {};
}

Result<DeviceTensors> Session::stage(const NamedTensors &inputs) {
  RX_TRY(adaptTo(inputs));
  RX_TRY(device().activate());
  DeviceTensors tensors;
  auto allocate = [&](const HostType &type) -> Result<void *> {
    return tensors.memory.emplace_back(RX_TRY(device().allocate(type.bytes()))).get();
  };
  for (const Port &port : package().inputs) {
    const HostTensor &input = inputs.at(port.name);
    void *buffer = tensors.inputs.emplace_back(RX_TRY(allocate(port.inBuffer(input.type))));
    if (!input.data.view.empty())
      RX_TRY(forEachPiece(port, input.type, [&](int64_t to, int64_t from, int64_t bytes) {
        return device().upload(static_cast<char *>(buffer) + to,
                               input.data.view.substr(from, bytes));
      }));
  }
  for (const Port &port : package().outputs)
    tensors.outputs.push_back(port.cache ? tensors.inputs[port.cache->partner]
                                         : RX_TRY(allocate(outputRoom(tensors.outputs.size()))));
  return tensors;
}

Result<std::vector<HostTensor>> Session::runOnHost(const NamedTensors &inputs) {
  DeviceTensors tensors = RX_TRY(stage(inputs));
  RX_TRY(run(nullptr, tensors.inputs, tensors.outputs));
  RX_TRY(wait(nullptr));

  std::vector<HostTensor> outputs;
  for (const void *buffer : tensors.outputs) {
    HostType type = outputType(outputs.size());
    std::vector<char> dense(type.bytes());
    RX_TRY(forEachPiece(package().outputs[outputs.size()], type,
                        [&](int64_t from, int64_t to, int64_t bytes) {
                          return device().download(std::span(dense).subspan(to, bytes),
                                                   static_cast<const char *>(buffer) + from);
                        }));
    outputs.push_back({type, Bytes::own(std::move(dense))});
  }
  return outputs;
}

} // namespace rx
