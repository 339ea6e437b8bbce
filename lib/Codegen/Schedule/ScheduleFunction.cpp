// Arguments, results, calls and constants.

#include "lib/Codegen/Formula/Elements.h"
#include "lib/Codegen/Schedule/Channel.h"
#include "lib/Codegen/Schedule/MemoryPlan.h"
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

static Formula getElements(StepBuilder &b, ElementsAttr contents) {
  ShapedType type = contents.getShapedType();
  Buffer *buffer = b.addBuffer(Buffer::Constant);
  buffer->contents = getBytes(contents);
  Formula formula =
      Formula::load(buffer, type.getElementType(), getStaticSizes(type));
  // Equal elements are kept once.
  if (int64_t(buffer->contents.size()) == getByteSize(type.getElementType()))
    llvm::fill(formula.terms[0].strides, 0);
  return formula;
}

void codegen::scheduleConstant(Scheduler &s, Operation *op) {
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  auto type = dyn_cast<ShapedType>(result.getType());
  // Poison may be anything.
  Attribute value = Builder(op).getZeroAttr(element);
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && (!type || type.getNumElements()))
    value = constant.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<Attribute>();
  if (auto contents = dyn_cast<ElementsAttr>(value))
    return s.define(result, getElements(s.b, contents));
  Scalar scalar = getRegisterAttr(cast<TypedAttr>(value));
  if (!type)
    return s.define(result, scalar);
  s.define(result, Formula::splat(scalar, element, getStaticSizes(type)));
}

void codegen::scheduleCall(Scheduler &s, func::CallOp op) {
  func::FuncOp function = s.callees.getCallee(op);
  const Routine *callee = s.callees.getRoutine(function);
  if (!callee)
    return s.defineAll(op.getResults(),
                       s.scheduleBlock(function.front(), s.takeOperands(op)));

  CallStep call = {callee, {}, {}, nullptr};
  GiveStep scalars;
  for (Value operand : op.getOperands()) {
    if (isa<TensorType>(operand.getType()))
      giveSizes(scalars, s.b, call.inputs.emplace_back(s.getDense(operand)),
                operand.getType());
    else
      scalars.scalars.push_back(s.getScalar(operand));
  }
  Channel results(s, op.getResultTypes());
  for (size_t i = 0; i < op.getNumResults(); ++i)
    if (Buffer *home = results.getHome(i))
      call.outputs.push_back(home);
  call.workspace =
      s.b.allocate(Builder(op).getI8Type(), Index(callee->workspaceBytes))
          .getBuffer();
  s.b.append(std::move(scalars));
  s.b.append(std::move(call));
  s.defineAll(op.getResults(), results.take());
}

static void makeResult(Buffer &buffer, size_t position) {
  buffer.kind = Buffer::Result;
  buffer.position = position;
}

static void writeEntryResults(StepBuilder &b, TypeRange types,
                              Bindings values) {
  for (auto [value, type] : llvm::zip_equal(values, types))
    if (auto *scalar = std::get_if<Scalar>(&value))
      value = Formula::splat(*scalar, type, {});
  // What is in memory goes last. Nothing reads it after that, so it can be
  // made in the result to begin with.
  auto order = llvm::to_vector(llvm::seq(values.size()));
  std::stable_partition(order.begin(), order.end(), [&](size_t i) {
    return !std::get<Formula>(values[i]).isPlainLoad();
  });
  for (size_t i : order) {
    Formula result = b.copy(std::move(std::get<Formula>(values[i])));
    makeResult(*result.getBuffer(), i);
    result.getBuffer()->shape = result.sizes;
  }
}

static void giveResults(Scheduler &s, TypeRange types, Bindings values) {
  Channel channel(s, types);
  for (size_t i = 0; i < types.size(); ++i)
    if (Buffer *home = channel.getHome(i))
      makeResult(*home, i);
  channel.give(std::move(values));
}

const Routine &codegen::scheduleFunction(func::FuncOp function, bool isEntry,
                                         Callees &callees) {
  auto routine = std::make_unique<Routine>();
  routine->function = function;
  routine->isEntry = isEntry;
  auto b = std::make_unique<StepBuilder>(*routine);
  Scheduler s(*b, callees);

  Bindings values =
      takeValues(*b, function.getArgumentTypes(), [&](size_t i, TakeStep &) {
        Buffer *buffer = b->addBuffer(Buffer::Argument);
        buffer->position = i;
        return buffer;
      });
  values = s.scheduleBlock(function.front(), std::move(values));
  b->loc = function.front().getTerminator()->getLoc();
  if (isEntry)
    writeEntryResults(*b, function.getResultTypes(), std::move(values));
  else
    giveResults(s, function.getResultTypes(), std::move(values));
  routine->calculator = std::move(b);
  planMemory(*routine);
  return *callees.schedule.routines.emplace_back(std::move(routine));
}
