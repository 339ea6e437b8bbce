// Builds the low-level module.

#include "lib/Codegen/Emitter.h"

#include "lib/Runtime/Abi.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

void Signature::add(Value &variable) {
  addKey(variable ? variable.getType() : Type());
  if (!variable)
    return;
  unsigned number =
      numbers.try_emplace(variable, arguments.size()).first->second;
  if (number == arguments.size())
    arguments.push_back(variable);
  variables.emplace_back(&variable, number);
  addKey(number);
}

void Signature::addUnshared(Value &variable) {
  addKey(variable.getType());
  variables.emplace_back(&variable, arguments.size());
  arguments.push_back(variable);
}

void Signature::add(Index &variable) {
  addKey(variable.constant);
  add(variable.value);
}

Emitter::Emitter(ModuleOp output, const Target &target)
    : ImplicitLocOpBuilder(output.getLoc(), output.getContext()),
      target(target), i64(getI64Type()),
      pointer(LLVM::LLVMPointerType::get(getContext())), output(output) {}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Value Emitter::get(Index index) {
  return index.value ? index.value : constant(i64, index.constant);
}

Value Emitter::constant(TypedAttr attr) {
  Value &value = frame.constants[attr];
  if (!value) {
    InsertionGuard guard(*this);
    setInsertionPointToEntry();
    value = arith::ConstantOp::create(*this, attr);
  }
  return value;
}

static TypedAttr splat(Type type, TypedAttr scalar) {
  if (auto vector = dyn_cast<VectorType>(type))
    return DenseElementsAttr::get(vector, Attribute(scalar));
  return scalar;
}

Value Emitter::constant(Type type, int64_t number) {
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element))
    return floatConstant(type, number);
  APInt bits(element.getIntOrFloatBitWidth(), number, /*isSigned=*/true,
             /*implicitTrunc=*/true);
  return constant(splat(type, getIntegerAttr(element, bits)));
}

Value Emitter::floatConstant(Type type, double number) {
  return constant(
      splat(type, getFloatAttr(getElementTypeOrSelf(type), number)));
}

Value Emitter::compare(Predicate predicate, Index lhs, Index rhs) {
  if (lhs.is(rhs) || (lhs.isStatic() && rhs.isStatic()))
    return constant(getBoolAttr(arith::applyCmpPredicate(
        predicate, APInt(64, lhs.constant), APInt(64, rhs.constant))));
  return arith::CmpIOp::create(*this, predicate, get(lhs), get(rhs));
}

Value Emitter::select(Value condition, Value ifTrue, Value ifFalse) {
  if (matchPattern(condition, m_One()))
    return ifTrue;
  if (matchPattern(condition, m_Zero()))
    return ifFalse;
  return arith::SelectOp::create(*this, condition, ifTrue, ifFalse);
}

Index Emitter::select(Value condition, Index ifTrue, Index ifFalse) {
  return {*this, select(condition, get(ifTrue), get(ifFalse))};
}

Value Emitter::both(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  if (auto vector = dyn_cast<VectorType>(lhs.getType()))
    rhs = broadcast(rhs, vector.getNumElements());
  if (auto vector = dyn_cast<VectorType>(rhs.getType()))
    lhs = broadcast(lhs, vector.getNumElements());
  if (matchPattern(lhs, m_One()) || matchPattern(rhs, m_Zero()))
    return rhs;
  if (matchPattern(rhs, m_One()) || matchPattern(lhs, m_Zero()))
    return lhs;
  return arith::AndIOp::create(*this, lhs, rhs);
}

Value Emitter::either(Value lhs, Value rhs) {
  if (matchPattern(lhs, m_One()) || matchPattern(rhs, m_Zero()))
    return lhs;
  if (matchPattern(rhs, m_One()) || matchPattern(lhs, m_Zero()))
    return rhs;
  return arith::OrIOp::create(*this, lhs, rhs);
}

Value Emitter::negate(Value condition) {
  Type type = condition.getType();
  if (matchPattern(condition, m_One()) || matchPattern(condition, m_Zero()))
    return constant(type, matchPattern(condition, m_Zero()));
  return arith::XOrIOp::create(*this, condition, constant(type, 1));
}

Value Emitter::broadcast(Value value, int64_t lanes) {
  if (lanes == 1 || isa<VectorType>(value.getType()))
    return value;
  auto type = VectorType::get(lanes, value.getType());
  if (auto known = value.getDefiningOp<arith::ConstantOp>())
    return constant(splat(type, known.getValue()));
  return vector::BroadcastOp::create(*this, type, value);
}

Value Emitter::iota(Index start, int64_t lanes, Index step) {
  auto numbers = llvm::to_vector(llvm::seq<int64_t>(lanes));
  Value offsets = createOrFold<arith::MulIOp>(
      constant(DenseElementsAttr::get(VectorType::get(lanes, i64),
                                      ArrayRef(numbers))),
      broadcast(get(step), lanes));
  return createOrFold<arith::AddIOp>(offsets, broadcast(get(start), lanes));
}

Value Emitter::mask(Index count, int64_t lanes) {
  if (count.getStaticOr(0) >= lanes)
    return nullptr;
  if (count.isStatic()) {
    SmallVector<bool> bits(lanes);
    std::fill_n(bits.begin(), std::max<int64_t>(count.getStatic(), 0), true);
    return constant(
        DenseElementsAttr::get(VectorType::get(lanes, getI1Type()), bits));
  }
  Value bound = arith::TruncIOp::create(*this, getI32Type(),
                                        get(min(count, Index(lanes))));
  Value steps =
      constant(getI32VectorAttr(llvm::to_vector(llvm::seq<int32_t>(lanes))));
  return arith::CmpIOp::create(*this, Predicate::slt, steps,
                               broadcast(bound, lanes));
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Block *Emitter::addBlock(TypeRange arguments) {
  InsertionGuard guard(*this);
  Region *region = frame.entry->getParent();
  return createBlock(region, region->end(), arguments,
                     SmallVector<Location>(arguments.size(), getLoc()));
}

void Emitter::branch(Block *to, ValueRange arguments) {
  if (!getBlock()->mightHaveTerminator())
    LLVM::BrOp::create(*this, arguments, to);
}

void Emitter::branch(Value condition, Block *ifTrue, ValueRange trueArguments,
                     Block *ifFalse, ValueRange falseArguments) {
  LLVM::CondBrOp::create(*this, condition, ifTrue, trueArguments, ifFalse,
                         falseArguments);
}

void Emitter::when(Value condition, function_ref<void()> then,
                   function_ref<void()> otherwise) {
  if (matchPattern(condition, m_Zero())) {
    if (otherwise)
      otherwise();
    return;
  }
  if (matchPattern(condition, m_One())) {
    then();
    if (getBlock()->mightHaveTerminator())
      setInsertionPointToEnd(addBlock());
    return;
  }
  Block *ifTrue = addBlock(), *ifFalse = addBlock();
  Block *join = otherwise ? addBlock() : ifFalse;
  branch(condition, ifTrue, {}, ifFalse, {});
  setInsertionPointToEnd(ifTrue);
  then();
  branch(join);
  if (otherwise) {
    setInsertionPointToEnd(ifFalse);
    otherwise();
    branch(join);
  }
  setInsertionPointToEnd(join);
}

void Emitter::loop(Index from, Index to, int64_t step,
                   function_ref<void(Index)> body) {
  loop(from, to, step, {}, [&](Index i, ValueRange) {
    body(i);
    return Values();
  });
}

Values Emitter::loop(Index from, Index to, int64_t step, ValueRange inits,
                     function_ref<Values(Index, ValueRange)> body) {
  bool isStatic = from.isStatic() && to.isStatic();
  if (isStatic && to.getStatic() - from.getStatic() <= step)
    return from.getStatic() < to.getStatic() ? body(from, inits)
                                             : Values(inits);

  // The test is at the bottom, as LLVM's backend likes it.
  Values first(inits);
  first.push_back(get(from));
  Block *trip = addBlock(ValueRange(first).getTypes());
  Block *exit = addBlock(inits.getTypes());
  if (isStatic)
    branch(trip, first);
  else
    branch(compare(Predicate::slt, from, to), trip, first, exit, inits);

  setInsertionPointToEnd(trip);
  Index i(*this, trip->getArguments().back());
  Values next = body(i, trip->getArguments().drop_back());
  next.push_back(arith::AddIOp::create(*this, get(i), get(step),
                                       arith::IntegerOverflowFlags::nsw));
  branch(compare(Predicate::slt, {*this, next.back()}, to), trip, next, exit,
         ArrayRef(next).drop_back());
  setInsertionPointToEnd(exit);
  return Values(exit->getArguments());
}

Values Emitter::vectorLoop(Index count, int64_t lanes, ValueRange inits,
                           VectorBody body) {
  Index rest = count % lanes, whole = count - rest;
  Values state = loop(0, whole, lanes, inits, [&](Index i, ValueRange state) {
    return body(i, nullptr, state);
  });
  // One trip, or none if nothing is left.
  return loop(0, min(rest, 1), 1, state, [&](Index, ValueRange state) {
    return body(whole, mask(rest, lanes), state);
  });
}

void Emitter::vectorLoop(Index count, int64_t lanes,
                         function_ref<void(Index, Value)> body) {
  vectorLoop(count, lanes, {}, [&](Index i, Value mask, ValueRange) {
    body(i, mask);
    return Values();
  });
}

void Emitter::blockLoop(Index count, int64_t step,
                        function_ref<void(Index, Index)> body) {
  bool isEven = count.isStatic() && count.getStatic() % step == 0;
  loop(0, count, step, [&](Index start) {
    body(start, isEven ? step : min(count - start, step));
  });
}

//===----------------------------------------------------------------------===//
// Memory and symbols
//===----------------------------------------------------------------------===//

Value Emitter::reserveStack(int64_t bytes) {
  InsertionGuard guard(*this);
  setInsertionPointToEntry();
  Value size = LLVM::ConstantOp::create(*this, i64, bytes);
  return LLVM::AllocaOp::create(*this, pointer, getI8Type(), size,
                                bytes < 256 ? 8 : runtime::kAlignment);
}

std::string Emitter::getFreshName(StringRef kind) {
  return ("mesh." + kind + "." + Twine(numSymbols++)).str();
}

static Type getGlobalType(Attribute contents) {
  if (auto text = dyn_cast<StringAttr>(contents))
    return LLVM::LLVMArrayType::get(IntegerType::get(text.getContext(), 8),
                                    text.size());
  ShapedType shaped = cast<ElementsAttr>(contents).getShapedType();
  Type type = shaped.getElementType();
  for (int64_t size : llvm::reverse(shaped.getShape()))
    type = LLVM::LLVMArrayType::get(type, size);
  return shaped.getRank() ? type : LLVM::LLVMArrayType::get(type, 1);
}

Value Emitter::global(Attribute contents) {
  if (auto text = dyn_cast<StringAttr>(contents))
    contents = getStringAttr(text.str() + '\0');
  Operation *&symbol = symbols[contents];
  if (!symbol) {
    InsertionGuard guard(*this);
    setInsertionPointToEnd(output.getBody());
    symbol = LLVM::GlobalOp::create(*this, getGlobalType(contents),
                                    /*isConstant=*/true, LLVM::Linkage::Private,
                                    getFreshName("constant"), contents,
                                    /*alignment=*/8);
  }
  return LLVM::AddressOfOp::create(*this, cast<LLVM::GlobalOp>(symbol));
}

Value Emitter::table(ArrayRef<int64_t> numbers) {
  return global(
      getI64TensorAttr(numbers.empty() ? ArrayRef<int64_t>{0} : numbers));
}

Value Emitter::array(ArrayRef<Index> numbers) {
  if (llvm::all_of(numbers, [](Index number) { return number.isStatic(); }))
    return table(llvm::map_to_vector(
        numbers, [](Index number) { return number.getStatic(); }));
  Value data = reserveStack(8 * numbers.size());
  for (auto [i, number] : llvm::enumerate(numbers))
    LLVM::StoreOp::create(
        *this, get(number),
        LLVM::GEPOp::create(*this, pointer, i64, data, ValueRange(get(i))));
  return data;
}

std::string Emitter::describeLocation() {
  auto place = getLoc()->findInstanceOf<FileLineColLoc>();
  if (!place)
    return "unknown location";
  return (place.getFilename().strref() + ":" + Twine(place.getLine()) + ":" +
          Twine(place.getColumn()))
      .str();
}

Value Emitter::callExternal(StringRef name, Type result, ValueRange arguments) {
  Operation *&symbol = symbols[getStringAttr(name)];
  if (!symbol) {
    InsertionGuard guard(*this);
    setInsertionPointToEnd(output.getBody());
    auto type = LLVM::LLVMFunctionType::get(
        result ? result : LLVM::LLVMVoidType::get(getContext()),
        llvm::to_vector(arguments.getTypes()));
    symbol = LLVM::LLVMFuncOp::create(*this, name, type);
  }
  return LLVM::CallOp::create(*this, cast<LLVM::LLVMFuncOp>(symbol), arguments)
      .getResult();
}

Value Emitter::callRuntime(StringRef name, Type result, ValueRange arguments) {
  Values all = {frame.entry->getArgument(0)};
  llvm::append_range(all, arguments);
  return callExternal(name, result, all);
}

void Emitter::fail(const Twine &message, std::optional<Index> value) {
  std::string text = (describeLocation() + ": " + message).str();
  // Without a value, braces are the user's own text.
  for (size_t at; !value && (at = text.find("{}")) != std::string::npos;)
    text.insert(text.begin() + at + 1, ' ');
  callRuntime("meshirFail", nullptr,
              {global(getStringAttr(text)), get(value.value_or(0))});
  LLVM::UnreachableOp::create(*this);
}

void Emitter::check(Value condition, const Twine &message,
                    std::optional<Index> value) {
  when(negate(condition), [&] { fail(message, value); });
}

void Emitter::checkSize(Index actual, Index expected) {
  if (!actual.is(expected))
    check(compare(Predicate::eq, actual, expected),
          "a dimension of size {} does not match the size that it must have",
          actual);
}

Operation *Emitter::defineFunction(StringRef name, TypeRange parameters,
                                   function_ref<void(ValueRange)> body) {
  InsertionGuard guard(*this);
  setInsertionPointToEnd(output.getBody());
  SmallVector<Type> types = {pointer};
  llvm::append_range(types, parameters);
  auto function = LLVM::LLVMFuncOp::create(
      *this, name,
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(getContext()),
                                  types));
  function.setNoUnwind(true);

  llvm::SaveAndRestore outer(frame, Frame{function.addEntryBlock(*this),
                                          DenseMap<Attribute, Value>()});
  setInsertionPointToEntry();
  body(frame.entry->getArguments().drop_front());
  LLVM::ReturnOp::create(*this, ValueRange());
  return function;
}

void Emitter::callKernel(StringRef kind, Signature &signature,
                         function_ref<void()> body) {
  signature.addKey(getStringAttr(kind));
  Attribute key = getDenseI64ArrayAttr(signature.key);
  Operation *kernel = symbols.lookup(key);
  if (!kernel) {
    auto bind = [&](ValueRange values) {
      for (auto [variable, number] : signature.variables)
        *variable = values[number];
    };
    kernel = defineFunction(getFreshName(kind),
                            ValueRange(signature.arguments).getTypes(),
                            [&](ValueRange parameters) {
                              bind(parameters);
                              body();
                              bind(signature.arguments);
                            });
    cast<LLVM::LLVMFuncOp>(kernel).setLinkage(LLVM::Linkage::Internal);
    symbols[key] = kernel;
  }
  Values arguments = {frame.entry->getArgument(0)};
  llvm::append_range(arguments, signature.arguments);
  LLVM::CallOp::create(*this, cast<LLVM::LLVMFuncOp>(kernel), arguments);
}
