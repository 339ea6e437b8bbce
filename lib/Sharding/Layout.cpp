#include "lib/Sharding/Layout.h"

#include "dialect/mesh/MeshOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::mesh;

Layout Layout::replicated(int64_t rank) {
  Layout layout;
  layout.split.resize(rank);
  return layout;
}

Layout Layout::get(MeshShardingAttr sharding, int64_t rank) {
  Layout layout = replicated(rank);
  for (auto [axes, given] : llvm::zip(layout.split, sharding.getSplitAxes()))
    llvm::append_range(axes, given.asArrayRef());
  llvm::append_range(layout.partial, sharding.getPartialAxes());
  llvm::sort(layout.partial);
  if (!layout.partial.empty())
    layout.kind = sharding.getPartialType();
  return layout;
}

MeshShardingAttr Layout::getAttr(FlatSymbolRefAttr mesh) const {
  MLIRContext *context = mesh.getContext();
  SmallVector<DenseI16ArrayAttr> splitAxes;
  for (const AxisList &axes : split)
    splitAxes.push_back(DenseI16ArrayAttr::get(context, axes));
  while (!splitAxes.empty() && splitAxes.back().empty())
    splitAxes.pop_back();
  if (splitAxes.empty())
    splitAxes.push_back(DenseI16ArrayAttr::get(context, {}));
  return MeshShardingAttr::get(context, mesh, splitAxes, partial,
                               partial.empty() ? Partial::Sum : kind,
                               /*reducedAxes=*/{});
}

std::string Layout::str(ClusterOp mesh) const {
  auto spell = [&](const AxisList &axes) -> std::string {
    std::string names =
        llvm::join(llvm::map_to_vector(
                       axes, [&](int16_t a) { return mesh.getAxisName(a); }),
                   ", ");
    return axes.empty() ? "-" : axes.size() == 1 ? names : "(" + names + ")";
  };
  std::string text =
      "[" + llvm::join(llvm::map_to_vector(split, spell), ", ") + "]";
  if (!partial.empty())
    text +=
        " pending " + stringifyPartial(kind).str() + " over " + spell(partial);
  return text;
}

llvm::hash_code mesh::hash_value(const Layout &layout) {
  llvm::hash_code hash = llvm::hash_combine_range(layout.partial);
  if (!layout.partial.empty())
    hash = llvm::hash_combine(hash, layout.kind);
  for (const AxisList &axes : layout.split)
    hash = llvm::hash_combine(hash, llvm::hash_combine_range(axes));
  return hash;
}
