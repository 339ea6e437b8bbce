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
  func::FuncOp function = s.parent.getCallee(op);
  const Routine *callee = s.parent.getRoutine(function);
  if (!callee)
    return s.defineAll(op.getResults(),
                       s.scheduleBlock(function.front(), s.takeOperands(op)));

  CallStep call = {callee, {}, {}, {}, nullptr};
  GiveStep scalars;
  Updates::Origins origins = s.parent.updates.getOrigins(function);
  for (auto [i, operand] : llvm::enumerate(op.getOperands())) {
    if (!isa<TensorType>(operand.getType()))
      scalars.scalars.push_back(s.getScalar(operand));
    else if (!llvm::is_contained(origins, i))
      giveSizes(scalars, s.b, call.inputs.emplace_back(s.getDense(operand)),
                operand.getType());
  }
  Channel results(s, op.getResultTypes());
  for (auto [i, origin] : llvm::enumerate(origins)) {
    if (!results.getHome(i))
      continue;
    call.outputs.push_back(results.getHome(i));
    call.isUpdated.push_back(origin.has_value());
    if (origin)
      results.fillHome(i, s.getTensor(op.getOperand(*origin)));
  }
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

static Buffer *addArgument(StepBuilder &b, size_t position) {
  Buffer *buffer = b.addBuffer(Buffer::Argument);
  buffer->position = position;
  return buffer;
}

static Bindings scheduleBody(Scheduler &s, func::FuncOp function,
                             function_ref<Buffer *(size_t)> getArgument) {
  Bindings arguments =
      takeValues(s.b, function.getArgumentTypes(),
                 [&](size_t i, TakeStep &) { return getArgument(i); });
  Bindings results = s.scheduleBlock(function.front(), std::move(arguments));
  s.b.loc = function.front().getTerminator()->getLoc();
  return results;
}

static void scheduleEntry(Scheduler &s, func::FuncOp function) {
  writeEntryResults(
      s.b, function.getResultTypes(),
      scheduleBody(s, function, [&](size_t i) { return addArgument(s.b, i); }));
}

/// An argument that a result is an update of arrives in that result's buffer,
/// as a carry does in a loop.
static void scheduleCallee(Scheduler &s, func::FuncOp function) {
  Channel results(s, function.getResultTypes());
  DenseMap<size_t, Buffer *> carried;
  Updates::Origins origins = s.parent.updates.getOrigins(function);
  for (auto [i, origin] : llvm::enumerate(origins)) {
    if (Buffer *home = results.getHome(i))
      makeResult(*home, i);
    if (origin)
      carried[*origin] = results.getHome(i);
  }
  results.give(scheduleBody(s, function, [&](size_t i) {
    return carried.contains(i) ? carried[i] : addArgument(s.b, i);
  }));
}

const Routine &codegen::scheduleFunction(func::FuncOp function, bool isEntry,
                                         ModuleScheduler &parent) {
  auto routine = std::make_unique<Routine>();
  routine->function = function;
  routine->isEntry = isEntry;
  auto b = std::make_unique<StepBuilder>(*routine);
  Scheduler s(*b, parent);
  if (isEntry)
    scheduleEntry(s, function);
  else
    scheduleCallee(s, function);
  routine->calculator = std::move(b);
  planMemory(*routine);
  return *parent.schedule.routines.emplace_back(std::move(routine));
}
