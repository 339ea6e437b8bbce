// How a contraction becomes a matrix product.
//
// Each dimension belongs to a loop, and each loop to one of four groups: batch,
// M, N or K. Collapsing a group needs its loops adjacent and in one order in
// all tensors that have them. A tensor where they are not is transposed.

#ifndef MESHIR_LIB_MATMUL_LOOPGROUPS_H
#define MESHIR_LIB_MATMUL_LOOPGROUPS_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/TypeRange.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <array>

namespace mlir::mesh::matmul {

using Loops = SmallVector<int64_t>;
enum Group { Batch, M, N, K };
enum Role { Lhs, Rhs, Acc };

/// The order of the loops within each group. Loops of size 1 are left out.
using Orders = std::array<Loops, 4>;

/// How a tensor becomes a matrix.
struct Arrangement {
  /// The groups of the collapsed dimensions.
  SmallVector<Group, 3> groups;
  /// The loops of the dimensions after the transpose, if there is one.
  Loops loops;
};

struct LoopGroups {
  /// Takes a map and a type for each role. Two maps at least have each loop.
  LoopGroups(ArrayRef<AffineMap> maps, TypeRange types);

  /// Sets `orders` to those that need the fewest transposes. A splat needs
  /// none.
  void chooseOrders(bool isAccSplat);
  Arrangement arrange(Role role) const;
  Loops getLoops(Role role, Group group) const;

  /// The loop of each dimension.
  std::array<Loops, 3> loopsOf;
  /// By loop.
  SmallVector<Group> groupOf;
  SmallVector<int64_t> sizeOf;
  Orders orders;
};

template <typename T>
SmallVector<T> pick(const SmallVector<T> &byLoop, const Loops &loops) {
  return llvm::map_to_vector(loops, [&](int64_t loop) { return byLoop[loop]; });
}

/// Returns the transpose that puts dimensions with loops `from` in order `to`.
Loops getPermutation(const Loops &from, const Loops &to);

} // namespace mlir::mesh::matmul

#endif // MESHIR_LIB_MATMUL_LOOPGROUPS_H
