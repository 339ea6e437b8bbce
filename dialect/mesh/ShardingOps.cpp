#include "dialect/mesh/Checks.h"
#include "dialect/mesh/Geometry.h"
#include "dialect/mesh/ManualTypeVerifier.h"

using namespace mlir;
using namespace mlir::mesh;

/// Checks that the manual regions around `op` leave `axes` of `mesh` free.
static LogicalResult verifyFree(Operation *op, ClusterOp mesh,
                                ArrayRef<int16_t> axes) {
  for (auto parent = op->getParentOfType<ManualOp>(); parent;
       parent = parent->getParentOfType<ManualOp>()) {
    const int16_t *taken = llvm::find_if(axes, [&](int16_t axis) {
      return llvm::is_contained(parent.getManualAxes(), axis);
    });
    bool isSameMesh = parent.getMesh() == mesh.getSymName();
    if (isSameMesh && taken == axes.end())
      continue;
    InFlightDiagnostic diag = op->emitOpError();
    if (isSameMesh)
      diag << "mentions axis " << mesh.getAxisName(*taken)
           << ", which is already bound by a parent mesh.manual";
    else
      diag << "is on mesh @" << mesh.getSymName()
           << ", but a parent mesh.manual is on " << parent.getMeshAttr();
    diag.attachNote(parent.getLoc()) << "that region is here";
    return diag;
  }
  return success();
}

LogicalResult ShardOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FailureOr<ClusterOp> mesh =
      verifySharding(*this, getShard(), getType(), &symbols); // C1
  if (failed(mesh))
    return failure();
  return verifyFree(*this, *mesh, getShard().getAllAxes()); // C2
}

LogicalResult PCastOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyMeshAxes(*this, getMeshAttr(), getMeshAxes(), &symbols);
}

LogicalResult ManualOp::verifyRegions() { // C2
  if (getBody()->empty() || !isa<YieldOp>(getBody()->back()))
    return emitOpError("body must end in mesh.yield");
  if (getInShardings().size() != getNumOperands() ||
      getBody()->getNumArguments() != getNumOperands())
    return emitOpError() << "has " << getNumOperands() << " operands, but "
                         << getInShardings().size() << " in_shardings and "
                         << getBody()->getNumArguments() << " block arguments";
  unsigned numYielded = getBody()->back().getNumOperands();
  if (getOutShardings().size() != getNumResults() ||
      numYielded != getNumResults())
    return emitOpError() << "has " << getNumResults() << " results, but "
                         << getOutShardings().size() << " out_shardings and "
                         << numYielded << " yielded values";
  return success();
}

/// Checks that `local` is the block of `global` that the body of `op` sees.
static LogicalResult verifyBlock(ManualOp op, ClusterOp mesh,
                                 MeshShardingAttr sharding,
                                 RankedTensorType global, Type local,
                                 EmitErrorFn emitError) {
  auto isManual = [&](int16_t axis) {
    return llvm::is_contained(op.getManualAxes(), axis);
  };
  auto block = dyn_cast<RankedTensorType>(local);
  SmallVector<int64_t> shape(global.getShape());
  for (auto [dim, size] : llvm::enumerate(shape)) {
    ArrayRef<int16_t> axes = sharding.getAxesOf(dim);
    if (llvm::any_of(axes.drop_while(isManual), isManual)) // C4
      return emitError() << "dimension " << dim
                         << " must have all manual axes come before free axes";
    int64_t devices = mesh.getGroupSize(axes.take_while(isManual));
    if (ShapedType::isDynamic(devices)) {
      // Any size may turn out to be right.
      if (block && block.getRank() == global.getRank())
        size = block.getDimSize(dim);
      continue;
    }
    if (ShapedType::isStatic(size) && size % devices != 0) // C5
      return emitError() << "size " << size << " of dimension " << dim
                         << " is not divisible by the manual axes size "
                         << devices;
    size = getShardSize(size, devices);
  }
  if (local != global.clone(shape))
    return emitError() << "the body must see " << global << " as "
                       << global.clone(shape) << ", but has " << local;
  return success();
}

LogicalResult ManualOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FailureOr<ClusterOp> mesh =
      verifyMeshAxes(*this, getMeshAttr(), getManualAxes(), &symbols);
  if (failed(mesh) || failed(verifyFree(*this, *mesh, getManualAxes()))) // C1
    return failure();

  auto verifySide = [&](StringRef kind, ArrayAttr shardings, TypeRange globals,
                        TypeRange locals) -> LogicalResult {
    for (unsigned index : llvm::seq(shardings.size())) {
      auto sharding = cast<MeshShardingAttr>(shardings[index]);
      auto global = cast<RankedTensorType>(globals[index]);
      auto emitError = [&] {
        return emitOpError() << kind << ' ' << index << ": ";
      };
      if (sharding.getCluster() != getMeshAttr()) // C3
        return emitError() << "the sharding is on " << sharding.getCluster()
                           << ", but the region is on " << getMeshAttr();
      if (failed(verifySharding(*this, sharding, global, &symbols)) ||
          failed(verifyFree(*this, *mesh, sharding.getAllAxes())) ||
          failed(verifyBlock(*this, *mesh, sharding, global, locals[index],
                             emitError)))
        return failure();
    }
    return success();
  };
  if (failed(verifySide("operand", getInShardings(), getOperandTypes(),
                        getBody()->getArgumentTypes())) ||
      failed(verifySide("result", getOutShardings(), getResultTypes(),
                        getBody()->back().getOperandTypes())))
    return failure();
  auto *types = dyn_cast<ManualTypeVerifier>((*this)->getDialect());
  return types ? types->verify(*this, symbols) : success();
}
