#include "dialect/mesh/Syntax.h"

#include "dialect/mesh/AxisNames.h"
#include "dialect/mesh/MeshOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::mesh;

using Delimiter = AsmParser::Delimiter;

/// Reads `rank = 3, dim_sizes = 2x4` as far as it makes sense.
static SmallVector<int64_t> parseOldShape(OpAsmParser &parser, bool hasRank) {
  int64_t rank = 0;
  SmallVector<int64_t> sizes;
  bool hasSizes = !hasRank;
  if (hasRank && !parser.parseEqual() && !parser.parseInteger(rank))
    hasSizes =
        !parser.parseOptionalComma() && !parser.parseKeyword("dim_sizes");
  if (hasSizes && !parser.parseEqual()) {
    if (parser.parseOptionalLSquare())
      (void)parser.parseDimensionList(sizes, /*allowDynamic=*/true,
                                      /*withTrailingX=*/false);
    else if (parser.parseOptionalRSquare())
      (void)parser.parseCommaSeparatedList(
          [&] { return parser.parseInteger(sizes.emplace_back()); });
  }
  // In a list, 0 stood for a dynamic size.
  llvm::replace(sizes, int64_t{0}, ShapedType::kDynamic);
  size_t numAxes = std::clamp<int64_t>(rank, 1, ClusterOp::kMaxRank);
  sizes.resize(std::max(sizes.size(), numAxes), ShapedType::kDynamic);
  return sizes;
}

ParseResult mesh::parseClusterShape(OpAsmParser &parser,
                                    DenseI64ArrayAttr &shape) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef old;
  if (failed(parser.parseOptionalKeyword(&old, {"rank", "dim_sizes"})))
    return failure(parser.parseKeyword("shape") || parser.parseEqual() ||
                   parseDimensionList(parser, shape));

  auto sizes = llvm::map_to_vector(
      parseOldShape(parser, old == "rank"), [](int64_t size) {
        return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
      });
  return parser.emitError(loc)
         << "no longer takes `rank` and `dim_sizes`; write `shape = "
         << llvm::join(sizes, "x") << "`";
}

void mesh::printClusterShape(OpAsmPrinter &printer, Operation *op,
                             ArrayRef<int64_t> shape) {
  printDimensionList(printer << "shape = ", op, shape);
}

ParseResult mesh::parseClusterNames(OpAsmParser &parser, StringAttr cluster,
                                    ArrayAttr &names) {
  if (succeeded(parser.parseOptionalComma()) &&
      (parser.parseKeyword("names") || parser.parseEqual() ||
       parser.parseAttribute(names)))
    return failure();
  AxisNames::get(parser.getContext()).declare(cluster, names);
  return success();
}

void mesh::printClusterNames(OpAsmPrinter &printer, Operation *, StringAttr,
                             ArrayAttr names) {
  if (names)
    printer << ", names = " << names;
}

ParseResult mesh::parsePairs(OpAsmParser &parser, DenseI64ArrayAttr &pairs) {
  SmallVector<int64_t> flat;
  if (parser.parseCommaSeparatedList(Delimiter::Square, [&] {
        return failure(
            parser.parseLSquare() || parser.parseInteger(flat.emplace_back()) ||
            parser.parseComma() || parser.parseInteger(flat.emplace_back()) ||
            parser.parseRSquare());
      }))
    return failure();
  pairs = parser.getBuilder().getDenseI64ArrayAttr(flat);
  return success();
}

void mesh::printPairs(OpAsmPrinter &printer, Operation *,
                      ArrayRef<int64_t> pairs) {
  printer << '[';
  llvm::interleaveComma(llvm::seq(pairs.size() / 2), printer, [&](size_t i) {
    printer << '[' << pairs[2 * i] << ", " << pairs[2 * i + 1] << ']';
  });
  printer << ']';
}

ParseResult mesh::parseShardings(OpAsmParser &parser, ArrayAttr &shardings) {
  SmallVector<Attribute> list;
  if (parser.parseCommaSeparatedList(Delimiter::Square, [&] {
        MeshShardingAttr sharding;
        ParseResult result = parser.parseCustomAttributeWithFallback(sharding);
        list.push_back(sharding);
        return result;
      }))
    return failure();
  shardings = parser.getBuilder().getArrayAttr(list);
  return success();
}

void mesh::printShardings(OpAsmPrinter &printer, Operation *,
                          ArrayAttr shardings) {
  printer << '[';
  llvm::interleaveComma(shardings.getAsRange<MeshShardingAttr>(), printer,
                        [&](MeshShardingAttr sharding) {
                          printer.printStrippedAttrOrType(sharding);
                        });
  printer << ']';
}

ParseResult
mesh::parseManualBody(OpAsmParser &parser,
                      SmallVectorImpl<OpAsmParser::UnresolvedOperand> &inputs,
                      Region &body) {
  SmallVector<OpAsmParser::Argument> arguments;
  auto parseBinding = [&] {
    return failure(
        parser.parseArgument(arguments.emplace_back(), /*allowType=*/true) ||
        parser.parseEqual() || parser.parseOperand(inputs.emplace_back()));
  };
  return failure(
      parser.parseCommaSeparatedList(Delimiter::Paren, parseBinding) ||
      parser.parseRegion(body, arguments));
}

void mesh::printManualBody(OpAsmPrinter &printer, Operation *,
                           ValueRange inputs, Region &body) {
  printer << '(';
  llvm::interleaveComma(body.getArguments(), printer, [&](BlockArgument local) {
    printer.printRegionArgument(local);
    printer << " = " << inputs[local.getArgNumber()];
  });
  printer << ") ";
  printer.printRegion(body, /*printEntryBlockArgs=*/false);
}
