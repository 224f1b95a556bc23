#include "Rooms.h"

namespace rx::import {

SmallVector<Value> tensorsOf(ArrayRef<TypedValue> values) {
  SmallVector<Value> tensors;
  for (const TypedValue &value : values)
    llvm::append_range(tensors, value.tensors());
  return tensors;
}

TypedValues withTensors(ArrayRef<TypedValue> like, ArrayRef<Value> tensors) {
  TypedValues values(like);
  for (TypedValue &value : values) {
    ArrayRef<Value> own = tensors.take_front(value.tensors().size());
    tensors = tensors.drop_front(own.size());
    if (value.elements)
      value = TypedValue::sequenceOf(own, value.type);
    else if (value.value)
      value.value = own.front();
  }
  return values;
}

static Shape ranksOf(const TypedValue &value) {
  return llvm::map_to_vector<6>(value.tensors(), rankOf);
}

static std::string describeKind(const TypedValue &value) {
  if (value.isEmptyOptional)
    return "an empty optional";
  Shape ranks = ranksOf(value);
  if (value.elements)
    return llvm::formatv("a sequence of {0} of ranks {1}", nameOf(value.type), describe(ranks));
  return llvm::formatv("a {0} tensor of rank {1}", nameOf(value.type), ranks.front());
}

void requireAlike(ArrayRef<TypedValue> a, ArrayRef<TypedValue> b, StringRef what) {
  require(a.size() == b.size(), "{0} have {1} and {2} values", what, a.size(), b.size());
  for (auto [first, second] : llvm::zip_equal(a, b)) {
    require(describeKind(first) == describeKind(second), "{0} have {1} and {2}", what,
            describeKind(first), describeKind(second));
    // A description shows only the start of a long sequence.
    require(ranksOf(first) == ranksOf(second),
            "{0} have sequences of {1} and {2} tensors, whose lengths or ranks differ", what,
            first.tensors().size(), second.tensors().size());
  }
}

Room::Room(ArrayRef<Size> sizes) {
  for (const Size &size : sizes)
    axes.push_back({size});
}

bool Room::admit(ArrayRef<Size> sizes) {
  bool changed = false;
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    bool isSame = size.value == axis.size.value && size.bound == axis.size.bound;
    if (axis.varies ? axis.isCapped || size.bound <= axis.size.bound : isSame)
      continue;
    axis = {std::max(axis.size.bound, size.bound), true};
    changed = true;
  }
  return changed;
}

bool Room::admitUpToBound(Node &n, ArrayRef<Size> sizes, StringRef name) {
  bool changed = false;
  for (auto [axis, size] : llvm::zip_equal(axes, sizes))
    if (size.bound > axis.size.bound && !axis.isCapped) {
      std::optional<int64_t> bound = n.sizes.boundOf(name);
      if (!bound)
        TrueSizes::refuseUnbounded(name);
      axis = {*bound, true, true};
      changed = true;
    }
  return admit(sizes) || changed;
}

bool Room::varies() const {
  return llvm::any_of(axes, [](const Axis &axis) { return axis.varies; });
}

void Room::pack(Node &n, Value x, SmallVectorImpl<Value> &packed) const {
  Shape shape;
  for (const Axis &axis : axes)
    shape.push_back(axis.varies ? axis.size.bound : axis.size.extent());
  requireShape(shape);
  packed.push_back(cropOrPad(n, x, shape));
  for (auto [axis, size] : llvm::zip_equal(axes, n.sizes.of(x))) {
    if (!axis.varies)
      continue;
    Value scalar = size.scalar(n), clamped = n.min(scalar, axis.size.scalar(n));
    packed.push_back(size.bound <= axis.size.bound
                         ? scalar
                         : checked(n, clamped, n.equal(clamped, scalar),
                                   "a state grows past its bound of " + Twine(axis.size.bound)));
  }
}

Value Room::unpack(Node &n, ArrayRef<Value> &packed) const {
  Value x = packed.consume_front();
  Sizes sizes;
  for (const Axis &axis : axes)
    sizes.push_back(axis.varies ? n.sizes.within(packed.consume_front(), axis.size.bound)
                                : axis.size);
  return n.sizes.give(n, x, sizes);
}

SmallVector<Room> roomsFor(Node &n, ArrayRef<Value> tensors) {
  SmallVector<Room> rooms;
  for (Value x : tensors)
    rooms.emplace_back(n.sizes.of(x));
  return rooms;
}

SmallVector<Value> packAll(Node &n, ArrayRef<Room> rooms, ArrayRef<Value> tensors) {
  SmallVector<Value> packed;
  for (auto [room, x] : llvm::zip_equal(rooms, tensors))
    room.pack(n, x, packed);
  return packed;
}

SmallVector<Value> unpackAll(Node &n, ArrayRef<Room> rooms, ArrayRef<Value> packed) {
  SmallVector<Value> tensors;
  for (const Room &room : rooms)
    tensors.push_back(room.unpack(n, packed));
  return tensors;
}

} // namespace rx::import
