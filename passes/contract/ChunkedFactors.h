// A 16-bit activation is stored once for all the products that read it, by the kernel that makes
// it, as [channels / 8, its other axes, 8].
#pragma once

#include "Product.h"

namespace rx {

/// Whether `side` of `product` is rounded to 16 bits by a kernel that can pack it as it does so.
bool isRoundedByKernel(const Product &product, int side);

/// The narrow form of that side's source, as a view of such a copy. Null if the product's chunks do
/// not lie along one axis of the activation.
Value readInChunks(TensorBuilder &builder, const Product &product, int side);

/// If `copy` is one, of an image, the image's other readers take it too, so that only it is stored.
void shareChunkedCopy(MaterializeOp copy);

} // namespace rx
