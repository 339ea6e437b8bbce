#include "dialect/mesh/MeshOps.h"
#include "lib/BindShape/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::mesh {
#define GEN_PASS_DEF_BINDSHAPEPASS
#include "lib/BindShape/Passes.h.inc"
} // namespace mlir::mesh

using namespace mlir;
using namespace mlir::mesh;

/// Returns the cluster called `name`, or the only candidate if that is empty.
static FailureOr<ClusterOp> findCluster(ModuleOp module, StringRef name) {
  auto all = llvm::to_vector(module.getOps<ClusterOp>());
  if (all.empty())
    return emitError(module.getLoc(), "there is no mesh.cluster to bind");
  auto found = llvm::filter_to_vector(all, [&](ClusterOp cluster) {
    if (!name.empty())
      return cluster.getSymName() == name;
    return all.size() == 1 || ShapedType::isDynamic(cluster.getNumDevices());
  });
  if (found.size() == 1)
    return found.front();

  InFlightDiagnostic diag = emitError(module.getLoc());
  if (name.empty())
    diag << "cannot tell which mesh to bind";
  else
    diag << "there is no mesh @" << name;
  diag << "; give one of ";
  llvm::interleaveComma(found.empty() ? all : found, diag, [&](ClusterOp op) {
    diag << "mesh=" << op.getSymName();
  });
  return diag;
}

static FailureOr<SmallVector<int64_t>>
getBoundShape(ClusterOp cluster, ArrayRef<std::string> sizes) {
  SmallVector<int64_t> shape(cluster.getShape());
  if (sizes.size() != shape.size())
    return emitError(cluster.getLoc())
           << "mesh @" << cluster.getSymName() << " has " << shape.size()
           << " axes, but the shape to bind has " << sizes.size()
           << "; give a size for each, as in shape=2,4";
  for (auto [axis, text] : llvm::enumerate(sizes)) {
    if (text == "?")
      continue;
    auto refuse = [&, axis = axis, &text = text] {
      return emitError(cluster.getLoc())
             << "cannot bind axis " << cluster.getAxisName(axis) << " of mesh @"
             << cluster.getSymName() << " to '" << text << "': ";
    };
    int64_t size = 0;
    if (!llvm::to_integer(text, size, 10) || size <= 0)
      return refuse() << "a size is a positive integer or ?";
    if (ShapedType::isStatic(shape[axis]) && shape[axis] != size)
      return refuse() << "it has size " << shape[axis];
    shape[axis] = size;
  }
  return shape;
}

namespace {
struct BindShape final : mesh::impl::BindShapePassBase<BindShape> {
  using Base::Base;

  void runOnOperation() override {
    StringRef name = meshName;
    name.consume_front("@");
    FailureOr<ClusterOp> cluster = findCluster(getOperation(), name);
    if (failed(cluster))
      return signalPassFailure();
    FailureOr<SmallVector<int64_t>> bound = getBoundShape(*cluster, *shape);
    if (failed(bound))
      return signalPassFailure();
    cluster->setShape(*bound);
    // Later passes need valid input even if the manager does not verify.
    if (failed(verify(getOperation())))
      signalPassFailure();
  }
};
} // namespace
