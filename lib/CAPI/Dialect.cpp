#include "lib/CAPI/Dialect.h"

#include "dialect/mesh/Checks.h"
#include "dialect/mesh/Geometry.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::mesh;

static ArrayRef<int16_t> unwrap(MeshirAxes axes) {
  return {axes.data, axes.size};
}

static MeshirAxes wrap(ArrayRef<int16_t> axes) {
  return {axes.data(), axes.size()};
}

/// Attributes can be made only once their dialect is loaded.
static MLIRContext *getContext(MlirLocation loc) {
  MLIRContext *context = unwrap(loc).getContext();
  context->loadDialect<MeshDialect>();
  return context;
}

/// Returns the case called `name` of an enumeration whose cases end at `max`.
template <typename Enum>
static std::optional<Enum> getCase(MlirLocation loc, MlirStringRef name,
                                   StringRef what, unsigned max) {
  if (std::optional<Enum> value = symbolizeEnum<Enum>(unwrap(name)))
    return value;
  SmallVector<StringRef> known;
  for (unsigned number : llvm::seq_inclusive(0U, max))
    known.push_back(stringifyEnum(static_cast<Enum>(number)));
  llvm::erase(known, "");
  emitError(unwrap(loc)) << "there is no " << what << " '" << unwrap(name)
                         << "'; use one of " << llvm::join(known, ", ");
  return std::nullopt;
}

static std::optional<Partial> getPartial(MlirLocation loc, MlirStringRef name) {
  return getCase<Partial>(loc, name, "reduction", getMaxEnumValForPartial());
}

MlirTypeID meshirPartialAttrGetTypeID() {
  return wrap(PartialAttr::getTypeID());
}

MlirAttribute meshirPartialAttrGet(MlirLocation loc, MlirStringRef value) {
  std::optional<Partial> kind = getPartial(loc, value);
  return wrap(kind ? PartialAttr::get(getContext(loc), *kind) : Attribute());
}

MlirStringRef meshirPartialAttrGetValue(MlirAttribute attr) {
  return wrap(stringifyEnum(cast<PartialAttr>(unwrap(attr)).getValue()));
}

MlirTypeID meshirManualStateAttrGetTypeID() {
  return wrap(ManualStateAttr::getTypeID());
}

MlirAttribute meshirManualStateAttrGet(MlirLocation loc, MlirStringRef value) {
  auto state = getCase<ManualState>(loc, value, "manual state",
                                    getMaxEnumValForManualState());
  return wrap(state ? ManualStateAttr::get(getContext(loc), *state)
                    : Attribute());
}

MlirStringRef meshirManualStateAttrGetValue(MlirAttribute attr) {
  return wrap(stringifyEnum(cast<ManualStateAttr>(unwrap(attr)).getValue()));
}

static MeshShardingAttr asSharding(MlirAttribute attr) {
  return cast<MeshShardingAttr>(unwrap(attr));
}

MlirTypeID meshirShardingAttrGetTypeID() {
  return wrap(MeshShardingAttr::getTypeID());
}

MlirAttribute meshirShardingAttrGet(MlirLocation loc, MlirStringRef cluster,
                                    size_t numEntries,
                                    const MeshirAxes *splitAxes,
                                    MeshirAxes partialAxes,
                                    MlirStringRef partialType,
                                    MeshirAxes reducedAxes) {
  std::optional<Partial> kind = getPartial(loc, partialType);
  if (!kind)
    return wrap(Attribute());
  MLIRContext *context = getContext(loc);
  SmallVector<DenseI16ArrayAttr> entries;
  for (MeshirAxes axes : ArrayRef(splitAxes, numEntries))
    entries.push_back(DenseI16ArrayAttr::get(context, unwrap(axes)));
  return wrap(MeshShardingAttr::getChecked(
      [&] { return emitError(unwrap(loc)); }, context,
      FlatSymbolRefAttr::get(context, unwrap(cluster)), ArrayRef(entries),
      unwrap(partialAxes), *kind, unwrap(reducedAxes)));
}

MlirStringRef meshirShardingAttrGetCluster(MlirAttribute attr) {
  return wrap(asSharding(attr).getCluster().getValue());
}

size_t meshirShardingAttrGetNumEntries(MlirAttribute attr) {
  return asSharding(attr).getSplitAxes().size();
}

MeshirAxes meshirShardingAttrGetSplitAxes(MlirAttribute attr, size_t dim) {
  return wrap(asSharding(attr).getAxesOf(dim));
}

MeshirAxes meshirShardingAttrGetPartialAxes(MlirAttribute attr) {
  return wrap(asSharding(attr).getPartialAxes());
}

MlirStringRef meshirShardingAttrGetPartialType(MlirAttribute attr) {
  return wrap(stringifyEnum(asSharding(attr).getPartialType()));
}

MeshirAxes meshirShardingAttrGetReducedAxes(MlirAttribute attr) {
  return wrap(asSharding(attr).getReducedAxes());
}

MlirTypeID meshirManualTypeAttrGetTypeID() {
  return wrap(ManualTypeAttr::getTypeID());
}

MlirAttribute meshirManualTypeAttrGet(MlirLocation loc, MeshirAxes varying,
                                      MeshirAxes unreduced,
                                      MeshirAxes reduced) {
  return wrap(ManualTypeAttr::getChecked([&] { return emitError(unwrap(loc)); },
                                         getContext(loc), unwrap(varying),
                                         unwrap(unreduced), unwrap(reduced)));
}

MeshirAxes meshirManualTypeAttrGetVarying(MlirAttribute attr) {
  return wrap(cast<ManualTypeAttr>(unwrap(attr)).getVarying());
}

MeshirAxes meshirManualTypeAttrGetUnreduced(MlirAttribute attr) {
  return wrap(cast<ManualTypeAttr>(unwrap(attr)).getUnreduced());
}

MeshirAxes meshirManualTypeAttrGetReduced(MlirAttribute attr) {
  return wrap(cast<ManualTypeAttr>(unwrap(attr)).getReduced());
}

MlirType meshirInferCollectiveType(MlirType input, MlirOperation cluster,
                                   MeshirAxes axes, int64_t cutDim,
                                   int64_t joinedDim) {
  auto type = dyn_cast<RankedTensorType>(unwrap(input));
  auto mesh = dyn_cast<ClusterOp>(unwrap(cluster));
  if (!type || !mesh || std::max(cutDim, joinedDim) >= type.getRank())
    return input;
  ScopedDiagnosticHandler silence(type.getContext(), [](Diagnostic &) {});
  if (failed(mesh.verifyInvariants()) ||
      failed(verifyMeshAxes(mesh, FlatSymbolRefAttr::get(mesh.getSymNameAttr()),
                            unwrap(axes), nullptr)))
    return input;

  auto getDim = [](int64_t dim) {
    return dim < 0 ? std::nullopt : std::optional(dim);
  };
  std::optional<SmallVector<int64_t>> shape =
      getCollectiveShape(type.getShape(), mesh.getGroupSize(unwrap(axes)),
                         getDim(cutDim), getDim(joinedDim));
  return shape ? wrap(type.clone(*shape)) : input;
}
