// Arguments, results and constants.

#include "lib/Codegen/Elements.h"
#include "lib/Codegen/Lowering.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

static Sizes getStaticSizes(ShapedType type) {
  return Sizes(type.getShape().begin(), type.getShape().end());
}

/// The elements as generated code lays them out, in memory of the context.
static ArrayRef<char> getBytes(ElementsAttr contents) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(contents))
    return resource.getData();
  ShapedType type = contents.getShapedType();
  auto dense = dyn_cast<DenseElementsAttr>(contents);
  if (!dense)
    dense = DenseElementsAttr::get(
        type, llvm::to_vector(contents.getValues<Attribute>()));
  unsigned width = 8 * getByteSize(type.getElementType());
  if (auto integer = dyn_cast<IntegerType>(type.getElementType());
      integer && integer.getWidth() != width)
    dense =
        dense.mapValues(IntegerType::get(type.getContext(), width),
                        [&](const APInt &bits) { return bits.zext(width); });
  return dense.getRawData();
}

static Formula getElements(Emitter &e, ElementsAttr contents) {
  ShapedType type = contents.getShapedType();
  ArrayRef<char> bytes = getBytes(contents);
  Value data;
  if (e.target.isInProcess)
    data = LLVM::IntToPtrOp::create(
        e, e.pointer, e.get(reinterpret_cast<intptr_t>(bytes.data())));
  else
    data = e.global(DenseElementsAttr::getFromRawBuffer(
        RankedTensorType::get(bytes.size(), e.getI8Type()), bytes));
  View view = View::dense(data, type.getElementType(), getStaticSizes(type));
  // Equal elements are kept once.
  if (int64_t(bytes.size()) == getByteSize(view.element))
    for (Axis &axis : view.axes)
      axis.stride = 0;
  return Formula::load(view);
}

void codegen::lowerConstant(Lowering &l, Operation *op) {
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  auto type = dyn_cast<ShapedType>(result.getType());
  // Poison may be anything.
  Attribute value = l.e.getZeroAttr(element);
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && (!type || type.getNumElements()))
    value = constant.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<Attribute>();
  if (auto contents = dyn_cast<ElementsAttr>(value))
    return l.define(result, getElements(l.e, contents));
  Value scalar = getConstant(l.e, cast<TypedAttr>(value));
  if (!type)
    return l.define(result, scalar);
  l.define(result, Formula::splat(scalar, element, getStaticSizes(type)));
}

/// Reads entry `index` of an array of `runtime::Buffer`.
static Lowered readArgument(Emitter &e, Value buffers, int64_t index,
                            Type type) {
  auto getField = [&](int64_t field) -> Value {
    return LLVM::LoadOp::create(e, e.pointer,
                                advance(e, buffers, e.i64, 2 * index + field));
  };
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return load(e, getField(0), type);
  Sizes sizes = getStaticSizes(tensor);
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (tensor.isDynamicDim(dim))
      size = {e, load(e, advance(e, getField(1), e.i64, dim), e.i64)};
  return Formula::load(
      View::dense(getField(0), tensor.getElementType(), sizes));
}

static void writeResult(Lowering &l, int64_t index, Formula formula) {
  Emitter &e = l.e;
  Type element = formula.getElement();
  Sizes sizes = formula.sizes;
  Index bytes = getByteCount(e, element, sizes);
  auto emitAddress = [&] {
    return e.callRuntime(
        "meshirResult", e.pointer,
        {e.get(index), e.get(sizes.size()), e.array(sizes), e.get(bytes)});
  };
  if (l.storage.awaitsProduct(formula) && formula.isComputed())
    formula = l.storage.makeOwned(std::move(formula));
  // What is in the workspace already was better made in the result.
  const BufferRef &buffer = formula.getBuffer();
  if (formula.is(buffer) && buffer->bytes.is(bytes) &&
      llvm::all_of(sizes, [](Index size) { return size.isStatic(); }) &&
      l.storage.memory.relocate(*buffer, emitAddress))
    return;
  l.storage.write(formula, View::dense(emitAddress(), element, sizes));
}

void codegen::lowerEntry(Emitter &e, SymbolTableCollection &symbols,
                         Operation *op, StringRef name) {
  auto function = cast<func::FuncOp>(op);
  e.setLoc(function.getLoc());
  e.defineFunction(name, e.pointer, [&](ValueRange parameters) {
    Block *prologue = e.getBlock(), *body = e.addBlock();
    e.branch(body);
    e.setInsertionPointToEnd(body);

    Lowering l(e, symbols);
    LoweredValues values;
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      values.push_back(readArgument(e, parameters[0], index, type));
    values = l.lowerBlock(function.front(), std::move(values));
    for (auto [index, value] : llvm::enumerate(values)) {
      if (auto *scalar = std::get_if<Value>(&value))
        value = Formula::splat(Value(*scalar), function.getResultTypes()[index],
                               {});
      writeResult(l, index, std::move(std::get<Formula>(value)));
    }
    l.storage.flush();
    l.storage.memory.plan([&](int64_t bytes) {
      e.setInsertionPoint(prologue->getTerminator());
      return e.callRuntime("meshirWorkspace", e.pointer, e.get(bytes));
    });
  });
}
