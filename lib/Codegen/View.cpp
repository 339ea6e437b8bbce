// Where the elements of a tensor are.

#include "lib/Codegen/View.h"

#include "lib/Codegen/Elements.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

Sizes codegen::getSizes(ArrayRef<Axis> axes) {
  return llvm::map_to_vector<4>(axes, [](Axis axis) { return axis.size; });
}

Axes codegen::merge(ArrayRef<Axis> axes) {
  Axes merged;
  const Axis *inner = nullptr;
  for (const Axis &axis : llvm::reverse(axes)) {
    if (axis.size.is(0))
      return {{0, 1}};
    if (axis.size.is(1))
      continue;
    if (inner && axis.stride.isProduct(inner->stride, inner->size))
      merged.front().size = merged.front().size * axis.size;
    else
      merged.insert(merged.begin(), axis);
    inner = &axis;
  }
  return merged.empty() ? Axes{{1, 1}} : merged;
}

Sizes codegen::delinearize(Index position, ArrayRef<Index> sizes) {
  Sizes coordinates(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 1;) {
    coordinates[dim] = position % sizes[dim];
    position = position / sizes[dim];
  }
  if (!sizes.empty())
    coordinates[0] = position;
  return coordinates;
}

std::optional<Sizes> codegen::getReshapedStrides(ArrayRef<Axis> axes,
                                                 ArrayRef<Index> sizes) {
  Axes rest = merge(axes);
  Sizes strides(sizes.size());
  for (size_t dim = sizes.size(); dim--;) {
    Axis &inner = rest.back();
    Index size = sizes[dim];
    strides[dim] = inner.stride;
    if (rest.size() > 1 && size.is(inner.size)) {
      rest.pop_back();
      continue;
    }
    if (rest.size() > 1 && !size.is(1)) {
      if (size.getStaticOr(0) == 0 || !inner.size.isStatic() ||
          !(inner.size % size).is(0))
        return std::nullopt;
      inner.size = inner.size / size;
    }
    if (dim)
      inner.stride = inner.stride * size;
  }
  return strides;
}

void codegen::addToSignature(Signature &signature, MutableArrayRef<Axis> axes) {
  signature.addKey(axes.size());
  for (Axis &axis : axes) {
    signature.add(axis.size);
    signature.add(axis.stride);
  }
}

View View::dense(Value data, Type element, ArrayRef<Index> sizes) {
  Axes axes(sizes.size());
  for (size_t dim = sizes.size(); dim--;) {
    bool isLast = dim + 1 == sizes.size();
    axes[dim] = {sizes[dim],
                 isLast ? 1 : axes[dim + 1].stride * sizes[dim + 1]};
  }
  return {data, element, axes};
}

bool View::isDense() const {
  if (llvm::any_of(axes, [](Axis axis) { return axis.size.is(0); }))
    return true;
  Axis inner = {1, 1};
  for (Axis axis : llvm::reverse(axes)) {
    if (axis.size.is(1))
      continue;
    if (!axis.stride.isProduct(inner.stride, inner.size))
      return false;
    inner = axis;
  }
  return true;
}

Value View::getAddress(Emitter &e, ArrayRef<Index> position) const {
  Index offset = 0;
  for (auto [index, axis] : llvm::zip_equal(position, axes))
    offset = offset + index * axis.stride;
  return advance(e, data, element, offset);
}

View View::slice(Emitter &e, ArrayRef<Index> offsets,
                 ArrayRef<Index> sizes) const {
  View part = {getAddress(e, offsets), element, axes};
  for (auto [axis, size] : llvm::zip_equal(part.axes, sizes))
    axis.size = size;
  return part;
}
