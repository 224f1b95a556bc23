#include "Protos.h"

#include "llvm/Support/FileSystem.h"

#include <google/protobuf/io/coded_stream.h>

#include <filesystem>

namespace rx::import {
using Proto = onnx::TensorProto;
namespace fs = std::filesystem;

std::string nameOf(DataType type) {
  if (!Proto::DataType_IsValid(type))
    return std::to_string(type);
  return StringRef(Proto::DataType_Name(static_cast<Proto::DataType>(type))).lower();
}

static std::optional<ElementType> elementTypeOf(DataType type) {
  constexpr std::pair<DataType, const char *> kOtherNames[] = {
      {Proto::FLOAT, "float32"},
      {Proto::DOUBLE, "float64"},
      {Proto::FLOAT4E2M1, "float4_e2m1fn"},
      {Proto::FLOAT6E2M3, "float6_e2m3fn"},
      {Proto::FLOAT6E3M2, "float6_e3m2fn"},
      {Proto::FLOAT8E4M3FN, "float8_e4m3fn"},
      {Proto::FLOAT8E4M3FNUZ, "float8_e4m3fnuz"},
      {Proto::FLOAT8E5M2, "float8_e5m2"},
      {Proto::FLOAT8E5M2FNUZ, "float8_e5m2fnuz"},
      {Proto::FLOAT8E8M0, "float8_e8m0fnu"}};
  static const auto kElements = [&] {
    std::array<std::optional<ElementType>, Proto::DataType_ARRAYSIZE> elements;
    for (auto [index, element] : llvm::enumerate(elements))
      element = ElementType::named(nameOf(static_cast<DataType>(index)));
    for (auto [index, name] : kOtherNames)
      elements[index] = ElementType::named(name);
    return elements;
  }();
  return Proto::DataType_IsValid(type) ? kElements[type] : std::nullopt;
}

bool isUnsigned(DataType type) {
  return elementTypeOf(type).value_or(ElementType()).kind == NumberKind::Unsigned;
}

const NarrowFormat *narrowFormatOf(DataType type) {
  return elementTypeOf(type).value_or(ElementType()).narrow;
}

HostType hostTypeOf(DataType type, ArrayRef<int64_t> shape) {
  std::optional<ElementType> element = elementTypeOf(type);
  if (!element)
    refuse("element type {0} is not supported; use bool, an integer or a real float", nameOf(type));
  return {*element, shape.vec()};
}

Type storedTypeOf(MLIRContext *context, DataType type) {
  return irTypeOf(context, hostTypeOf(type)).getElementType();
}

DataType dataTypeOf(Type stored, bool isUnsigned) {
  for (DataType type : llvm::seq<DataType>(Proto::DataType_ARRAYSIZE))
    if (elementTypeOf(type) && !narrowFormatOf(type) && import::isUnsigned(type) == isUnsigned &&
        storedTypeOf(stored.getContext(), type) == stored)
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
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t *>(file->getBufferStart()),
      static_cast<int>(file->getBufferSize()));
  // A graph takes three levels of messages, and the types in the innermost a few more.
  stream.SetRecursionLimit(4 * kMaxGraphNesting);
  require(message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage(),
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
  case Proto::FLOAT6E2M3:
  case Proto::FLOAT6E3M2: {
    // Unlike the other narrow formats, these take an entry for each element.
    std::vector<char> codes = pack(proto.int32_data(), size);
    std::string packed = packCodes({codes.data(), codes.size()}, 6);
    return {packed.begin(), packed.end()};
  }
  default:
    return pack(proto.int32_data(), size);
  }
}

StoredTensor TensorLoader::load(const Proto &proto, std::shared_ptr<const void> owner) {
  Shape shape(proto.dims().begin(), proto.dims().end());
  requireShape(shape);
  auto type = RankedTensorType::get(shape, storedTypeOf(context, proto.data_type()));
  size_t elementSize = bytesOf(type.getElementType()),
         size = hostTypeOf(proto.data_type(), shape).bytes();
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
  std::scoped_lock lock(files->mutex);
  std::shared_ptr<llvm::MemoryBuffer> &file = files->byLocation[location];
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
