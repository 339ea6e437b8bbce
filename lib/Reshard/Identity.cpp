#include "lib/Reshard/Identity.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace mlir::mesh;

static TypedAttr getFloatIdentity(Partial kind, FloatType type) {
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  switch (kind) {
  case Partial::Sum:
    // Adding +0 would turn -0 into +0.
    return FloatAttr::get(type, -0.0);
  case Partial::Product:
    return FloatAttr::get(type, 1.0);
  case Partial::Max:
  case Partial::Min:
    return FloatAttr::get(
        type, APFloat::semanticsHasInf(semantics)
                  ? APFloat::getInf(semantics, kind == Partial::Max)
                  : APFloat::getLargest(semantics, kind == Partial::Max));
  default:
    return {};
  }
}

TypedAttr mesh::getIdentity(Partial kind, Type elementType) {
  if (auto type = dyn_cast<FloatType>(elementType))
    return getFloatIdentity(kind, type);
  if (!elementType.isSignlessIntOrIndex())
    return {};
  unsigned width = elementType.isIndex() ? IndexType::kInternalStorageBitWidth
                                         : elementType.getIntOrFloatBitWidth();
  if (width == 0)
    return {};
  // Collectives order an i1 as false < true.
  if (width == 1 && (kind == Partial::Max || kind == Partial::Min))
    kind = kind == Partial::Max ? Partial::UMax : Partial::UMin;
  switch (kind) {
  case Partial::Sum:
  case Partial::UMax:
  case Partial::BitwiseOr:
  case Partial::BitwiseXor:
    return IntegerAttr::get(elementType, APInt::getZero(width));
  case Partial::Product:
    return IntegerAttr::get(elementType, APInt(width, 1));
  case Partial::Max:
    return IntegerAttr::get(elementType, APInt::getSignedMinValue(width));
  case Partial::Min:
    return IntegerAttr::get(elementType, APInt::getSignedMaxValue(width));
  case Partial::UMin:
  case Partial::BitwiseAnd:
    return IntegerAttr::get(elementType, APInt::getAllOnes(width));
  case Partial::Generic:
    return {};
  }
  llvm_unreachable("unknown reduction");
}
