#include "dialect/mesh/MeshAttributes.h"

#include "dialect/mesh/AxisNames.h"
#include "dialect/mesh/Reductions.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/SmallSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;

/// With a `cluster`, an axis may be given by its name.
static FailureOr<SmallVector<int16_t>>
parseAxes(AsmParser &parser, FlatSymbolRefAttr cluster = nullptr) {
  SmallVector<int16_t> axes;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        int16_t &axis = axes.emplace_back();
        return cluster ? AxisNames::get(parser.getContext())
                             .parseAxis(parser, cluster, axis)
                       : parser.parseInteger(axis);
      }))
    return failure();
  return axes;
}

static void printAxes(AsmPrinter &printer, ArrayRef<int16_t> axes) {
  printer << '[';
  llvm::interleaveComma(axes, printer);
  printer << ']';
}

static FailureOr<SmallVector<DenseI16ArrayAttr>>
parseSplitAxes(AsmParser &parser, FlatSymbolRefAttr cluster) {
  SmallVector<DenseI16ArrayAttr> split;
  if (parser.parseCommaSeparatedList([&]() -> ParseResult {
        // An entry may be an alias.
        if (*parser.getCurrentLocation().getPointer() == '#')
          return parser.parseAttribute(split.emplace_back());
        FailureOr<SmallVector<int16_t>> axes = parseAxes(parser, cluster);
        if (succeeded(axes))
          split.push_back(DenseI16ArrayAttr::get(parser.getContext(), *axes));
        return LogicalResult(axes);
      }))
    return failure();
  return split;
}

/// Parses (`, partial =` kind axes)? (`, reduced =` axes)?
static ParseResult parseUnsplitAxes(AsmParser &parser,
                                    FlatSymbolRefAttr cluster,
                                    SmallVector<int16_t> &partial,
                                    Partial &kind,
                                    SmallVector<int16_t> &reduced) {
  auto parseInto = [&](SmallVector<int16_t> &axes) {
    FailureOr<SmallVector<int16_t>> parsed = parseAxes(parser, cluster);
    if (succeeded(parsed))
      axes = *parsed;
    return ParseResult(success(succeeded(parsed)));
  };
  kind = Partial::Sum;
  if (failed(parser.parseOptionalComma()))
    return success();
  if (succeeded(parser.parseOptionalKeyword("partial"))) {
    if (parser.parseEqual())
      return failure();
    FailureOr<Partial> parsed = FieldParser<Partial>::parse(parser);
    if (failed(parsed) || parseInto(partial))
      return failure();
    kind = *parsed;
    if (failed(parser.parseOptionalComma()))
      return success();
  }
  return failure(parser.parseKeyword("reduced") || parser.parseEqual() ||
                 parseInto(reduced));
}

static void printUnsplitAxes(AsmPrinter &printer, FlatSymbolRefAttr,
                             ArrayRef<int16_t> partial, Partial kind,
                             ArrayRef<int16_t> reduced) {
  if (!partial.empty())
    printAxes(printer << ", partial = " << stringifyPartial(kind), partial);
  if (!reduced.empty())
    printAxes(printer << ", reduced = ", reduced);
}

#include "dialect/mesh/MeshEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/mesh/MeshAttributes.cpp.inc"

void MeshDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialect/mesh/MeshAttributes.cpp.inc"
      >();
}

static LogicalResult verifyDisjoint(ArrayRef<ArrayRef<int16_t>> lists,
                                    EmitErrorFn emitError) {
  llvm::SmallSet<int16_t, 16> seen;
  for (ArrayRef<int16_t> axes : lists) {
    for (int16_t axis : axes) {
      if (axis < 0)
        return emitError()
               << "mesh axis is expected to be non-negative, but is " << axis;
      if (!seen.insert(axis).second)
        return emitError() << "mesh axis duplicated: " << axis
                           << " may appear only once";
    }
  }
  return success();
}

LogicalResult mesh::verifyReduction(Partial reduction, Type element,
                                    EmitErrorFn emitError) {
  if (isDefinedOn(reduction, element))
    return success();
  return emitError() << "reduction " << stringifyPartial(reduction) << " needs "
                     << (element.isIntOrIndex() ? "floats" : "integers")
                     << ", but the elements are " << element;
}

LogicalResult MeshShardingAttr::verify(EmitErrorFn emitError, FlatSymbolRefAttr,
                                       ArrayRef<DenseI16ArrayAttr> splitAxes,
                                       ArrayRef<int16_t> partialAxes, Partial,
                                       ArrayRef<int16_t> reducedAxes) {
  SmallVector<ArrayRef<int16_t>> lists(splitAxes.begin(), splitAxes.end());
  lists.append({partialAxes, reducedAxes});
  return verifyDisjoint(lists, emitError); // C1
}

LogicalResult MeshShardingAttr::verifyEncoding(ArrayRef<int64_t> shape,
                                               Type element,
                                               EmitErrorFn emitError) const {
  size_t entries = getSplitAxes().size();
  bool isReplicated = entries == 1 && getAxesOf(0).empty();
  if (entries > shape.size() && !isReplicated) // C3
    return emitError() << "sharding " << *this << " has " << entries
                       << " entries, but the tensor has rank " << shape.size();
  return verifyReduction(getPartialType(), element, emitError); // C4
}

ArrayRef<int16_t> MeshShardingAttr::getAxesOf(size_t dim) const {
  return dim < getSplitAxes().size() ? getSplitAxes()[dim].asArrayRef()
                                     : ArrayRef<int16_t>();
}

SmallVector<int16_t> MeshShardingAttr::getAllAxes() const {
  SmallVector<int16_t> all;
  for (ArrayRef<int16_t> axes : getSplitAxes())
    llvm::append_range(all, axes);
  llvm::append_range(all, getPartialAxes());
  llvm::append_range(all, getReducedAxes());
  return all;
}

LogicalResult ManualTypeAttr::verify(EmitErrorFn emitError,
                                     ArrayRef<int16_t> varying,
                                     ArrayRef<int16_t> unreduced,
                                     ArrayRef<int16_t> reduced) {
  return verifyDisjoint({varying, unreduced, reduced}, emitError); // C1
}
