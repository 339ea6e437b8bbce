#include "lib/Matmul/LoopGroups.h"

#include "mlir/IR/BuiltinTypes.h"

#include <climits>

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::matmul;

static constexpr Group kGroupsOf[3][2] = {{M, K}, {K, N}, {M, N}};

LoopGroups::LoopGroups(ArrayRef<AffineMap> maps, TypeRange types) {
  sizeOf.assign(maps[0].getNumDims(), ShapedType::kDynamic);
  for (auto [map, loops, type] : llvm::zip_equal(maps, loopsOf, types)) {
    auto shaped = dyn_cast<ShapedType>(type);
    if (!shaped)
      continue;
    for (auto [dim, size] : llvm::enumerate(shaped.getShape())) {
      loops.push_back(map.getDimPosition(dim));
      if (ShapedType::isStatic(size))
        sizeOf[loops.back()] = size;
    }
  }
  for (int64_t loop : llvm::seq<int64_t>(sizeOf.size())) {
    auto isIn = [&](Role role) {
      return llvm::is_contained(loopsOf[role], loop);
    };
    groupOf.push_back(!isIn(Acc) ? K : !isIn(Rhs) ? M : !isIn(Lhs) ? N : Batch);
  }
}

Loops LoopGroups::getLoops(Role role, Group group) const {
  return llvm::filter_to_vector(loopsOf[role], [&](int64_t loop) {
    return groupOf[loop] == group && sizeOf[loop] != 1;
  });
}

Arrangement LoopGroups::arrange(Role role) const {
  Loops actual = loopsOf[role], units = actual;
  llvm::erase_if(actual, [&](int64_t loop) { return sizeOf[loop] == 1; });
  llvm::erase_if(units, [&](int64_t loop) { return sizeOf[loop] != 1; });
  Group outer = kGroupsOf[role][0], inner = kGroupsOf[role][1];
  // A transpose keeps the innermost group innermost, where it can.
  if (!orders[inner].empty() && groupOf[actual.back()] == outer)
    std::swap(outer, inner);

  Arrangement result = {{outer, inner}, loopsOf[role]};
  if (!orders[Batch].empty())
    result.groups.insert(result.groups.begin(), Batch);
  Loops wanted;
  for (Group group : result.groups)
    wanted.append(orders[group]);
  if (wanted != actual) {
    result.loops = units;
    result.loops.append(wanted);
  }
  return result;
}

void LoopGroups::chooseOrders(bool isAccSplat) {
  Orders best;
  std::pair<int, double> leastCost = {INT_MAX, 0};
  auto consider = [&] {
    std::pair<int, double> cost;
    for (Role role : {Lhs, Rhs, Acc}) {
      if (arrange(role).loops == loopsOf[role])
        continue;
      // An accumulator is transposed on the way in and on the way out.
      int transposes = 1 + (role == Acc && !isAccSplat);
      double elements = transposes;
      for (int64_t size : pick(sizeOf, loopsOf[role]))
        elements *= ShapedType::isStatic(size) ? size : 64;
      cost = {cost.first + transposes, cost.second + elements};
    }
    if (cost < leastCost)
      std::tie(leastCost, best) = {cost, orders};
  };
  // An order that no tensor has would save no transpose.
  for (Role batch : {Acc, Lhs, Rhs})
    for (Role m : {Acc, Lhs})
      for (Role n : {Acc, Rhs})
        for (Role k : {Lhs, Rhs}) {
          orders = {getLoops(batch, Batch), getLoops(m, M), getLoops(n, N),
                    getLoops(k, K)};
          consider();
        }
  orders = best;
}

Loops matmul::getPermutation(const Loops &from, const Loops &to) {
  return llvm::map_to_vector(to, [&](int64_t loop) -> int64_t {
    return llvm::find(from, loop) - from.begin();
  });
}
