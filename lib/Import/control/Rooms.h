// How ONNX values enter and leave a region, which takes only tensors of fixed shapes.
#pragma once

#include "sizes/TrueSizes.h"

namespace rx::import {

/// The tensors in `values`: none for an empty optional, and each of a sequence's.
SmallVector<Value> tensorsOf(ArrayRef<TypedValue> values);
/// `like`, with these in place of its tensors.
TypedValues withTensors(ArrayRef<TypedValue> like, ArrayRef<Value> tensors);
/// Refuses lists that differ in anything but their tensors' sizes. `what` names the two.
void requireAlike(ArrayRef<TypedValue> a, ArrayRef<TypedValue> b, StringRef what);

/// The buffer of a tensor that a branch or a trip passes on.
class Room {
public:
  /// For tensors of just these sizes.
  explicit Room(ArrayRef<Size> sizes);

  /// Makes it suit tensors of `sizes` too. Whether it changed.
  bool admit(ArrayRef<Size> sizes);
  /// As `admit`, but a bound never grows past `--bound name`, which it needs to grow at all.
  bool admitUpToBound(Node &n, ArrayRef<Size> sizes, StringRef name);
  bool varies() const;

  /// Appends `x` as the room holds it, and then each of its sizes that vary.
  void pack(Node &n, Value x, SmallVectorImpl<Value> &packed) const;
  /// Takes what `pack` made from the front of `packed`.
  Value unpack(Node &n, ArrayRef<Value> &packed) const;

private:
  struct Axis {
    /// Only its bound, if the size `varies`.
    Size size;
    bool varies = false, isCapped = false;
  };
  SmallVector<Axis, 4> axes;
};

SmallVector<Room> roomsFor(Node &n, ArrayRef<Value> tensors);
SmallVector<Value> packAll(Node &n, ArrayRef<Room> rooms, ArrayRef<Value> tensors);
SmallVector<Value> unpackAll(Node &n, ArrayRef<Room> rooms, ArrayRef<Value> packed);

} // namespace rx::import
