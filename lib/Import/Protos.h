#pragma once

#include "Refusal.h"
#include "rx/Import/HostTypes.h"

#include "onnx/onnx_pb.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>

namespace rx::import {

/// An `onnx::TensorProto::DataType`.
using DataType = int32_t;

std::string nameOf(DataType type);
bool isUnsigned(DataType type);
/// Null for a type that is not narrow.
const NarrowFormat *narrowFormatOf(DataType type);
/// Refuses a type that packages lack.
HostType hostTypeOf(DataType type, ArrayRef<int64_t> shape = {});
/// The element type in files and buffers; i8 for a narrow format.
Type storedTypeOf(MLIRContext *context, DataType type);
/// The inverse of `storedTypeOf`, among the types that are not narrow.
DataType dataTypeOf(Type stored, bool isUnsigned);

/// `kind` says what the file should have been.
void parseFile(StringRef path, StringRef kind, google::protobuf::MessageLite &message);

struct StoredTensor {
  RankedTensorType type;
  DataType dataType;
  /// Packed, if elements have fewer than 8 bits.
  ArrayRef<char> bytes;
  /// Keeps `bytes` alive.
  std::shared_ptr<const void> owner;

  HostType hostType() const { return hostTypeOf(dataType, type.getShape()); }

  static StoredTensor owning(RankedTensorType type, DataType dataType, std::vector<char> bytes);
};

/// A model's external files, by the names that it gives them.
struct MappedFiles {
  std::mutex mutex;
  llvm::StringMap<std::shared_ptr<llvm::MemoryBuffer>> byLocation;
};

/// Finds the bytes of the tensors in the file at `path`, mapping each external file once.
class TensorLoader {
public:
  TensorLoader(MLIRContext *context, StringRef path,
               std::shared_ptr<MappedFiles> files = std::make_shared<MappedFiles>())
      : context(context), path(path), files(std::move(files)) {}

  /// Refers to the bytes inside `proto` if `owner` keeps it alive, and copies them otherwise.
  StoredTensor load(const onnx::TensorProto &proto, std::shared_ptr<const void> owner);

private:
  void loadExternal(const onnx::TensorProto &proto, uint64_t size, StoredTensor &tensor);
  std::shared_ptr<llvm::MemoryBuffer> mapExternal(StringRef location);

  MLIRContext *context;
  std::string path;
  std::shared_ptr<MappedFiles> files;
};

} // namespace rx::import
