// Loops, branches and calls.

#include "lib/Codegen/Elements.h"
#include "lib/Codegen/Lowering.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

namespace {

/// Carries values along the edges of the control flow. A scalar is a block
/// argument. A tensor of static shape has one buffer for all edges, and any
/// other is an address on the heap and its sizes, owned by who receives it.
class Channel {
public:
  /// A buffer that one of `firsts` gives up becomes that of its value.
  Channel(Lowering &l, TypeRange types, MutableArrayRef<Lowered> firsts = {});
  ~Channel();
  Channel(const Channel &) = delete;

  /// A block that can receive the values.
  Block *addBlock() { return e.addBlock(argumentTypes); }
  /// Returns the operands of the branch.
  Values send(LoweredValues values);
  /// Continues in `block`.
  LoweredValues receive(Block *block);

private:
  void fillBuffers(LoweredValues &values);
  Value moveToHeap(const Formula &formula);

  Lowering &l;
  Emitter &e;
  SmallVector<Type> types, argumentTypes;
  std::vector<std::optional<Formula>> homes;
};

} // namespace

Channel::Channel(Lowering &l, TypeRange types, MutableArrayRef<Lowered> firsts)
    : l(l), e(l.e), types(types), homes(types.size()) {
  for (auto [i, type] : llvm::enumerate(types)) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor) {
      argumentTypes.push_back(getRegisterType(type));
    } else if (!tensor.hasStaticShape()) {
      argumentTypes.push_back(e.pointer);
      argumentTypes.append(tensor.getRank(), e.i64);
    } else {
      Sizes sizes(tensor.getShape().begin(), tensor.getShape().end());
      if (firsts.empty())
        homes[i] = l.storage.allocate(tensor.getElementType(), sizes);
      else
        firsts[i] = *(homes[i] = l.storage.makeOwned(
                          std::move(std::get<Formula>(firsts[i]))));
      ++homes[i]->getBuffer()->numReservations;
    }
  }
}

Channel::~Channel() {
  for (std::optional<Formula> &home : homes)
    if (home)
      --home->getBuffer()->numReservations;
}

void Channel::fillBuffers(LoweredValues &values) {
  auto getFormula = [&](size_t i) -> Formula & {
    return std::get<Formula>(values[i]);
  };
  SmallVector<size_t> changed;
  DenseSet<Buffer *> overwritten;
  for (auto [i, home] : llvm::enumerate(homes)) {
    if (!home || getFormula(i).is(home->getBuffer()))
      continue;
    changed.push_back(i);
    overwritten.insert(home->getBuffer().get());
  }
  // All values move at once, so none may read what another has replaced.
  for (size_t i : changed) {
    const BufferRef &own = homes[i]->getBuffer();
    Formula &formula = getFormula(i);
    if (!formula.canOverwrite(own) ||
        llvm::any_of(formula.terms, [&](const Term &term) {
          return term.buffer != own && overwritten.contains(term.buffer.get());
        }))
      formula = l.storage.copy(formula);
  }
  for (size_t i : changed)
    l.storage.write(getFormula(i), homes[i]->getView(e));
}

Value Channel::moveToHeap(const Formula &formula) {
  const BufferRef &buffer = formula.getBuffer();
  if (formula.is(buffer) && isExclusive(buffer) && buffer->isOnHeap &&
      buffer->depth == l.storage.memory.getDepth()) {
    buffer->isOnHeap = false;
    return buffer->data;
  }
  Type element = formula.getElement();
  Value data = e.callRuntime("meshirAllocate", e.pointer,
                             e.get(getByteCount(e, element, formula.sizes)));
  l.storage.write(formula, View::dense(data, element, formula.sizes));
  return data;
}

Values Channel::send(LoweredValues values) {
  l.storage.flush();
  Values operands;
  for (auto [value, home] : llvm::zip_equal(values, homes)) {
    if (auto *scalar = std::get_if<Value>(&value)) {
      operands.push_back(*scalar);
    } else if (!home) {
      const auto &formula = std::get<Formula>(value);
      operands.push_back(moveToHeap(formula));
      for (Index size : formula.sizes)
        operands.push_back(e.get(size));
    }
  }
  fillBuffers(values);
  values.clear();
  l.storage.memory.collect();
  return operands;
}

LoweredValues Channel::receive(Block *block) {
  e.setInsertionPointToEnd(block);
  LoweredValues values;
  auto next = block->args_begin();
  for (auto [type, home] : llvm::zip_equal(types, homes)) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (home) {
      values.emplace_back(*home);
    } else if (!tensor) {
      values.emplace_back(Value(*next++));
    } else {
      Value data = *next++;
      Sizes sizes;
      for (int64_t size : tensor.getShape()) {
        Value passed = *next++;
        sizes.push_back(ShapedType::isStatic(size) ? size : Index(e, passed));
      }
      Type element = tensor.getElementType();
      values.emplace_back(Formula::load(
          View::dense(data, element, sizes),
          l.storage.memory.adopt(data, getByteCount(e, element, sizes))));
    }
  }
  return values;
}

namespace {
/// Marks code that may run any number of times.
struct InRegion {
  explicit InRegion(Lowering &l) : memory(l.storage.memory) {
    memory.enterRegion();
  }
  ~InRegion() { memory.leaveRegion(); }
  Memory &memory;
};
} // namespace

static LoweredValues takeOperands(Lowering &l, Operation *op,
                                  ValueRange operands) {
  LoweredValues values = l.getAll(operands);
  l.release(op);
  return values;
}

static void lower(Lowering &l, scf::ForOp op) {
  Emitter &e = l.e;
  bool isUnsigned = op.getUnsignedCmp();
  Type type = op.getStep().getType();
  auto widen = [&](Value value) -> Index {
    return {e, convert(e, l.getScalar(value), type, e.i64, isUnsigned)};
  };
  Index from = widen(op.getLowerBound()), to = widen(op.getUpperBound());
  Index step = widen(op.getStep());
  Value runs =
      e.compare(isUnsigned ? Predicate::ult : Predicate::slt, from, to);
  e.check(e.either(
              e.negate(runs),
              e.compare(isUnsigned ? Predicate::ugt : Predicate::sgt, step, 0)),
          "the step of a loop must be positive, but is {}", step);

  LoweredValues inits = takeOperands(l, op, op.getInitArgs());
  Channel channel(l, op.getResultTypes(), inits);
  Values first = channel.send(std::move(inits));
  Block *trip = channel.addBlock(), *exit = channel.addBlock();
  Index i(e, trip->addArgument(e.i64, e.getLoc()));
  auto branch = [&](Value continues, Values state, Index next) {
    state.push_back(e.get(next));
    e.branch(continues, trip, state, exit, ArrayRef(state).drop_back());
  };
  branch(runs, first, from);
  {
    InRegion inRegion(l);
    LoweredValues values = channel.receive(trip);
    e.callRuntime("meshirPoll", nullptr);
    values.emplace(values.begin(), convert(e, e.get(i), e.i64, type, false));
    Values state = channel.send(l.lowerBlock(*op.getBody(), std::move(values)));
    // Unlike `i + step`, the distance that is left cannot overflow.
    branch(e.compare(Predicate::ugt, to - i, step), state, i + step);
  }
  l.define(op.getResults(), channel.receive(exit));
}

static void lower(Lowering &l, scf::WhileOp op) {
  Emitter &e = l.e;
  LoweredValues inits = takeOperands(l, op, op.getInits());
  Channel in(l, op.getInits().getTypes(), inits);
  std::optional<Channel> other;
  Channel &out = llvm::equal(op.getInits().getTypes(), op.getResultTypes())
                     ? in
                     : other.emplace(l, op.getResultTypes());
  Block *before = in.addBlock(), *after = out.addBlock();
  Block *exit = out.addBlock();
  e.branch(before, in.send(std::move(inits)));
  {
    InRegion inRegion(l);
    LoweredValues values =
        l.lowerBlock(*op.getBeforeBody(), in.receive(before));
    Value condition = std::get<Value>(values.front());
    values.erase(values.begin());
    Values state = out.send(std::move(values));
    e.branch(condition, after, state, exit, state);

    state = in.send(l.lowerBlock(*op.getAfterBody(), out.receive(after)));
    e.callRuntime("meshirPoll", nullptr);
    e.branch(before, state);
  }
  l.define(op.getResults(), out.receive(exit));
}

/// Runs the first of `regions` whose condition holds, or else the last.
static void lowerCases(Lowering &l, Operation *op, ArrayRef<Region *> regions,
                       ValueRange conditions) {
  Emitter &e = l.e;
  Channel channel(l, op->getResultTypes());
  Block *exit = channel.addBlock();
  for (auto [i, region] : llvm::enumerate(regions)) {
    Block *next = nullptr;
    if (i < conditions.size()) {
      Block *taken = e.addBlock();
      next = e.addBlock();
      e.branch(conditions[i], taken, {}, next, {});
      e.setInsertionPointToEnd(taken);
    }
    InRegion inRegion(l);
    e.branch(exit,
             channel.send(region->empty() ? LoweredValues()
                                          : l.lowerBlock(region->front(), {})));
    if (next)
      e.setInsertionPointToEnd(next);
  }
  l.define(op->getResults(), channel.receive(exit));
}

static void lower(Lowering &l, scf::IfOp op) {
  lowerCases(l, op, {&op.getThenRegion(), &op.getElseRegion()},
             l.getScalar(op.getCondition()));
}

static void lower(Lowering &l, scf::IndexSwitchOp op) {
  SmallVector<Region *> regions;
  Values conditions;
  for (auto [number, region] : llvm::zip(op.getCases(), op.getCaseRegions())) {
    regions.push_back(&region);
    conditions.push_back(
        l.e.compare(Predicate::eq, l.getIndex(op.getArg()), number));
  }
  regions.push_back(&op.getDefaultRegion());
  lowerCases(l, op, regions, conditions);
}

static void lower(Lowering &l, scf::ExecuteRegionOp op) {
  l.define(op.getResults(), l.lowerBlock(op.getRegion().front(), {}));
}

/// Kernels are shared, so inlining every call costs little and lets ops fuse.
static void lower(Lowering &l, func::CallOp op) {
  auto callee =
      l.symbols.lookupNearestSymbolFrom<func::FuncOp>(op, op.getCalleeAttr());
  l.define(op.getResults(),
           l.lowerBlock(callee.front(), takeOperands(l, op, op.getOperands())));
}

static void lower(Lowering &l, cf::AssertOp op) {
  l.e.check(l.getScalar(op.getArg()), op.getMsg());
}

void codegen::lowerControlFlow(Lowering &l, Operation *op) {
  if (!isa<func::CallOp>(op)) {
    visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
      if (isa<TensorType>(use->get().getType()))
        l.getStored(use->get());
    });
    l.storage.flush();
  }
  TypeSwitch<Operation *>(op)
      .Case<cf::AssertOp, func::CallOp, scf::ExecuteRegionOp, scf::ForOp,
            scf::IfOp, scf::IndexSwitchOp, scf::WhileOp>(
          [&](auto known) { lower(l, known); });
}
