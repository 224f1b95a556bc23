#include "Protos.h"

#include "llvm/Support/FileSystem.h"

#include <filesystem>

namespace rx::import {
using Proto = onnx::TensorProto;
namespace fs = std::filesystem;

std::string nameOf(DataType type) {
  if (!Proto::DataType_IsValid(type))
    return std::to_string(type);
  return StringRef(Proto::DataType_Name(static_cast<Proto::DataType>(type))).lower();
}

bool isUnsigned(DataType type) {
  return llvm::is_contained({Proto::UINT8, Proto::UINT16, Proto::UINT32, Proto::UINT64}, type);
}

static SmallVector<std::pair<DataType, Type>, 13> elementTypes(MLIRContext *context) {
  Builder b(context);
  return {{Proto::FLOAT, b.getF32Type()},   {Proto::DOUBLE, b.getF64Type()},
          {Proto::FLOAT16, b.getF16Type()}, {Proto::BFLOAT16, b.getBF16Type()},
          {Proto::INT8, b.getI8Type()},     {Proto::UINT8, b.getI8Type()},
          {Proto::INT16, b.getI16Type()},   {Proto::UINT16, b.getI16Type()},
          {Proto::INT32, b.getI32Type()},   {Proto::UINT32, b.getI32Type()},
          {Proto::INT64, b.getI64Type()},   {Proto::UINT64, b.getI64Type()},
          {Proto::BOOL, b.getI1Type()}};
}

Type storedTypeOf(MLIRContext *context, DataType type) {
  for (auto [known, stored] : elementTypes(context))
    if (known == type)
      return stored;
  refuse("element type {0} is not supported; use bool, an integer of 8 to 64 bits, float16, "
         "bfloat16, float or double",
         nameOf(type));
}

DataType dataTypeOf(Type stored, bool isUnsigned) {
  for (auto [type, known] : elementTypes(stored.getContext()))
    if (known == stored && import::isUnsigned(type) == isUnsigned)
      return type;
  return Proto::UNDEFINED;
}

static std::unique_ptr<llvm::MemoryBuffer> mapFile(StringRef path) {
  llvm::sys::fs::file_status status;
  if (std::error_code error = llvm::sys::fs::status(path, status))
    refuse("{0}; check the path", error.message());
  require(llvm::sys::fs::is_regular_file(status), "not a regular file; check the path");
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    refuse("{0}; check its permissions", file.getError().message());
  return std::move(*file);
}

void parseFile(StringRef path, StringRef kind, google::protobuf::MessageLite &message) {
  std::unique_ptr<llvm::MemoryBuffer> file = mapFile(path);
  require(llvm::isInt<32>(static_cast<int64_t>(file->getBufferSize())),
          "{0} cannot pass 2 GB; save it with external data", kind);
  require(message.ParseFromArray(file->getBufferStart(), static_cast<int>(file->getBufferSize())),
          "not {0}, or cut short; export or download it again", kind);
}

StoredTensor StoredTensor::owning(RankedTensorType type, DataType dataType,
                                  std::vector<char> bytes) {
  auto owner = std::make_shared<std::vector<char>>(std::move(bytes));
  return {type, dataType, *owner, owner};
}

/// The low `size` bytes of each value: narrow elements are widened in their field.
template <class Field>
static std::vector<char> pack(const Field &values, size_t size) {
  std::vector<char> bytes(values.size() * size);
  for (int i = 0; i < values.size(); ++i)
    std::memcpy(&bytes[i * size], &values[i], size);
  return bytes;
}

static std::vector<char> packTypedField(const Proto &proto, size_t size) {
  switch (proto.data_type()) {
  case Proto::FLOAT:
    return pack(proto.float_data(), size);
  case Proto::DOUBLE:
    return pack(proto.double_data(), size);
  case Proto::INT64:
    return pack(proto.int64_data(), size);
  case Proto::UINT32:
  case Proto::UINT64:
    return pack(proto.uint64_data(), size);
  default:
    return pack(proto.int32_data(), size);
  }
}

StoredTensor TensorLoader::load(const Proto &proto, std::shared_ptr<const void> owner) {
  Shape shape(proto.dims().begin(), proto.dims().end());
  requireShape(shape);
  auto type = RankedTensorType::get(shape, storedTypeOf(context, proto.data_type()));
  size_t elementSize = bytesOf(type.getElementType()), size = elementSize * countOf(shape);
  ArrayRef<char> raw(proto.raw_data().data(), proto.raw_data().size());
  StoredTensor tensor{type, proto.data_type(), raw, std::move(owner)};
  if (proto.data_location() == Proto::EXTERNAL)
    loadExternal(proto, size, tensor);
  else if (raw.empty())
    tensor = StoredTensor::owning(type, proto.data_type(), packTypedField(proto, elementSize));
  else if (!tensor.owner)
    tensor = StoredTensor::owning(type, proto.data_type(), raw.vec());
  require(tensor.bytes.size() == size,
          "{0}{1} needs {2} bytes of data but has {3}; export it again", nameOf(proto.data_type()),
          describe(shape), size, tensor.bytes.size());
  return tensor;
}

void TensorLoader::loadExternal(const Proto &proto, uint64_t size, StoredTensor &tensor) {
  StringRef location;
  uint64_t offset = 0, length = size;
  for (const onnx::StringStringEntryProto &entry : proto.external_data()) {
    StringRef key = entry.key(), value = entry.value();
    if (key == "location")
      location = value;
    else if (key == "offset" || key == "length")
      require(llvm::to_integer(value, key == "offset" ? offset : length, 10),
              "external data {0} '{1}' is not a count of bytes; export it again", key, value);
  }
  concerning("external data '" + location + "'", [&] {
    std::shared_ptr<llvm::MemoryBuffer> file = mapExternal(location);
    uint64_t available = file->getBufferSize();
    require(offset <= available && length <= available - offset,
            "its {0} bytes do not hold {1} at offset {2}; export or download it again", available,
            length, offset);
    tensor.bytes = {file->getBufferStart() + offset, length};
    tensor.owner = file;
  });
}

static bool isInside(const fs::path &file, const fs::path &folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

std::shared_ptr<llvm::MemoryBuffer> TensorLoader::mapExternal(StringRef location) {
  std::shared_ptr<llvm::MemoryBuffer> &file = files[location];
  if (file)
    return file;
  const char *outside = "must name a file inside the model's folder; move it there";
  fs::path relative(location.str());
  require(relative.is_relative() && !llvm::is_contained(relative, "..") && !location.contains('\0'),
          outside);
  fs::path folder = fs::canonical(fs::absolute(path).parent_path());
  fs::path target = fs::weakly_canonical(folder / relative);
  // A download cache links both the model and its data to files that lie side by side.
  require(isInside(target, folder) || target.parent_path() == fs::canonical(path).parent_path(),
          outside);
  return file = mapFile(target.string());
}

} // namespace rx::import
