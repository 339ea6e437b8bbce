#ifndef MESHIR_DIALECT_MESH_SLIDE_H
#define MESHIR_DIALECT_MESH_SLIDE_H

#include <algorithm>
#include <cstdint>

namespace mlir::mesh {

/// Bounds strides, padding and offsets, so that sums of them cannot overflow.
inline constexpr int64_t kMaxOffset = int64_t(1) << 40;

/// How a window moves along one dimension. Element `k` of window `w` lies at
/// `w * stride + k * windowDilation - low` in the dilated input.
struct Slide {
  /// From the window's first element to its last.
  int64_t getSpan() const { return dilate(size, windowDilation); }

  int64_t countWindows(int64_t inputSize) const {
    int64_t padded = low + dilate(inputSize, inputDilation) + high;
    return padded <= 0 || padded < getSpan()
               ? 0
               : (padded - getSpan()) / stride + 1;
  }

  /// Whether each window is just the element at its own index.
  bool isTrivial() const {
    return size == 1 && stride == 1 && low == 0 && high == 0 &&
           inputDilation == 1;
  }

  static int64_t dilate(int64_t size, int64_t dilation) {
    return std::max<int64_t>((size - 1) * dilation + 1, 0);
  }

  int64_t size = 1, stride = 1, low = 0, high = 0;
  int64_t inputDilation = 1, windowDilation = 1;
};

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_SLIDE_H
