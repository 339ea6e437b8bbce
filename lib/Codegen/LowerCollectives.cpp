// Calls to the runtime.

#include "dialect/mesh/MeshOps.h"
#include "lib/Codegen/Elements.h"
#include "lib/Codegen/Lowering.h"
#include "lib/Runtime/Abi.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

static ClusterOp getCluster(Lowering &l, Operation *op) {
  return l.symbols.lookupNearestSymbolFrom<ClusterOp>(
      op, op->getAttrOfType<FlatSymbolRefAttr>("mesh"));
}

static Index getLinearIndex(Emitter &e) {
  return {e, e.callRuntime("meshirLinearIndex", e.i64)};
}

static Sizes getCoordinates(Emitter &e, ClusterOp mesh) {
  return delinearize(getLinearIndex(e),
                     Sizes(mesh.getShape().begin(), mesh.getShape().end()));
}

void codegen::lowerQuery(Lowering &l, Operation *op) {
  Emitter &e = l.e;
  if (isa<ProcessLinearIndexOp>(op))
    return l.define(op->getResult(0), e.get(getLinearIndex(e)));
  ClusterOp mesh = getCluster(l, op);
  if (auto shape = dyn_cast<ClusterShapeOp>(op)) {
    for (auto [i, result] : llvm::enumerate(op->getResults()))
      l.define(result, e.get(mesh.getShape()[shape.getAxisOf(i)]));
    return;
  }
  Sizes coordinates = getCoordinates(e, mesh);
  for (auto [i, result] : llvm::enumerate(op->getResults()))
    l.define(result,
             e.get(coordinates[cast<ProcessMultiIndexOp>(op).getAxisOf(i)]));
}

static runtime::Element getRuntimeElement(Type type) {
  using runtime::Element;
  if (isa<FloatType>(type))
    return type.isF64()   ? Element::F64
           : type.isF32() ? Element::F32
           : type.isF16() ? Element::F16
                          : Element::BF16;
  constexpr Element integers[] = {Element::I8, Element::I16, Element::I32,
                                  Element::I64};
  return type.isInteger(1) ? Element::I1
                           : integers[llvm::Log2_64(getByteSize(type))];
}

static runtime::Reduction getRuntimeReduction(Partial kind) {
  using runtime::Reduction;
  switch (kind) {
  case Partial::Sum:
    return Reduction::Sum;
  case Partial::Product:
    return Reduction::Product;
  case Partial::Max:
    return Reduction::Max;
  case Partial::Min:
    return Reduction::Min;
  case Partial::UMax:
    return Reduction::UMax;
  case Partial::UMin:
    return Reduction::UMin;
  case Partial::BitwiseAnd:
    return Reduction::And;
  case Partial::BitwiseOr:
    return Reduction::Or;
  case Partial::BitwiseXor:
    return Reduction::Xor;
  case Partial::Generic:
    break;
  }
  llvm_unreachable("checkSupport refuses a generic reduction");
}

namespace {

class Collective {
public:
  Collective(Lowering &l, CollectiveOpInterface op)
      : l(l), e(l.e), op(op), mesh(getCluster(l, op)),
        element(op.getResult().getType().getElementType()),
        inSizes(l.getTensor(op.getInput()).sizes) {}

  Formula lower();

private:
  void findOutSizes();
  Formula lowerAllSlice();
  template <typename Op>
  Values prepareReduction(Op op);
  /// Calls the runtime with the group, the site and then `arguments`.
  void call(StringRef name, ValueRange arguments);
  /// The same, with the input and a new output before `arguments`.
  Formula exchange(StringRef name, ValueRange arguments);
  Formula lowerExchange();

  /// The number of blocks before `dim`, and the size of each.
  Values getBlocks(ArrayRef<Index> sizes, int64_t dim, int64_t unit) {
    return {e.get(product(sizes.take_front(dim))),
            e.get(product(sizes.drop_front(dim)) * unit)};
  }
  Value getBytes() { return e.get(getByteCount(e, element, inSizes)); }
  Value getMember(ArrayRef<int64_t> known, ValueRange dynamic) {
    return e.array(l.getIndices(getMixedValues(known, dynamic, e)));
  }

  Lowering &l;
  Emitter &e;
  CollectiveOpInterface op;
  ClusterOp mesh;
  Type element;
  /// `cutSizes` are those of one block of the input.
  Sizes inSizes, cutSizes, outSizes;
  Formula input;
};

} // namespace

static Values join(Values first, ValueRange second) {
  llvm::append_range(first, second);
  return first;
}

void Collective::findOutSizes() {
  int64_t members = mesh.getGroupSize(op.getMeshAxes());
  cutSizes = inSizes;
  if (std::optional<int64_t> dim = op.getCutDim()) {
    e.check(e.compare(Predicate::eq, inSizes[*dim] % members, 0),
            "cannot split size {} over " + Twine(members) + " devices",
            inSizes[*dim]);
    cutSizes[*dim] = inSizes[*dim] / members;
  }
  outSizes = cutSizes;
  if (std::optional<int64_t> dim = op.getJoinedDim())
    outSizes[*dim] = outSizes[*dim] * members;
}

Formula Collective::lowerAllSlice() {
  Sizes coordinates = getCoordinates(e, mesh), offsets(inSizes.size());
  Index position = 0;
  for (int16_t axis : op.getMeshAxes())
    position = position * mesh.getShape()[axis] + coordinates[axis];
  offsets[*op.getCutDim()] = position * outSizes[*op.getCutDim()];
  return l.getTensor(op.getInput()).slice(offsets, outSizes);
}

void Collective::call(StringRef name, ValueRange arguments) {
  SmallVector<int64_t> group = {mesh.getRank()};
  llvm::append_range(group, mesh.getShape());
  group.push_back(op.getMeshAxes().size());
  llvm::append_range(group, op.getMeshAxes());
  l.storage.flush();
  Value site = e.global(e.getStringAttr(e.describeLocation()));
  e.callRuntime(name, nullptr, join({e.table(group), site}, arguments));
}

Formula Collective::exchange(StringRef name, ValueRange arguments) {
  input = l.storage.makeDense(std::move(input));
  l.storage.flush();
  bool isInPlace = isa<AllReduceOp>(op) && input.is(input.getBuffer()) &&
                   isExclusive(input.getBuffer());
  Formula output = isInPlace ? input : l.storage.allocate(element, outSizes);
  call(name, join({input.getView(e).data, output.getView(e).data}, arguments));
  return output;
}

template <typename Op>
Values Collective::prepareReduction(Op op) {
  Partial kind = op.getReduction();
  input =
      input.convertTo(element, kind == Partial::UMax || kind == Partial::UMin);
  return {e.get(llvm::to_underlying(getRuntimeElement(element))),
          e.get(llvm::to_underlying(getRuntimeReduction(kind)))};
}

Formula Collective::lowerExchange() {
  int64_t width = getByteSize(element);
  auto getRoot = [&](auto rooted) {
    return getMember(rooted.getRoot(), rooted.getRootDynamic());
  };
  auto cut = [&](int64_t unit) {
    return getBlocks(cutSizes, *op.getCutDim(), unit);
  };
  auto joined = [&] { return getBlocks(cutSizes, *op.getJoinedDim(), width); };
  auto count = [&] { return Values{e.get(product(inSizes))}; };
  return TypeSwitch<Operation *, Formula>(op)
      .Case([&](AllGatherOp) { return exchange("meshirAllGather", joined()); })
      .Case([&](GatherOp gather) {
        return exchange("meshirGather", join(joined(), getRoot(gather)));
      })
      .Case([&](ScatterOp scatter) {
        return exchange("meshirScatter", join(cut(width), getRoot(scatter)));
      })
      .Case([&](AllToAllOp) {
        return exchange("meshirAllToAll", join(cut(width), joined()));
      })
      .Case([&](BroadcastOp broadcast) {
        return exchange("meshirBroadcast", {getBytes(), getRoot(broadcast)});
      })
      .Case([&](AllReduceOp reduce) {
        return exchange("meshirAllReduce",
                        join(count(), prepareReduction(reduce)));
      })
      .Case([&](ReduceOp reduce) {
        Values arguments = join(count(), prepareReduction(reduce));
        return exchange("meshirReduce", join(arguments, getRoot(reduce)));
      })
      .Case([&](ReduceScatterOp reduce) {
        return exchange("meshirReduceScatter",
                        join(cut(1), prepareReduction(reduce)));
      })
      .Case([&](ShiftOp shift) {
        return exchange("meshirShift",
                        {getBytes(), e.get(shift.getShiftAxis()),
                         e.get(shift.getOffset()), e.get(shift.getRotate())});
      })
      .Case([&](PermuteOp permute) {
        if (auto pairs = permute.getPairs())
          return exchange(
              "meshirPermute",
              {getBytes(), e.get(pairs->size() / 2), e.table(*pairs)});
        auto axes = llvm::to_vector_of<int64_t>(*permute.getSourceAxes());
        return exchange("meshirPermuteAxes", {getBytes(), e.table(axes)});
      });
}

Formula Collective::lower() {
  findOutSizes();
  if (isa<AllSliceOp>(op))
    return lowerAllSlice();
  if (auto recv = dyn_cast<RecvOp>(*op)) {
    Formula output = l.storage.allocate(element, outSizes);
    Value source = recv.getSource()
                       ? getMember(*recv.getSource(), recv.getSourceDynamic())
                       : LLVM::ZeroOp::create(e, e.pointer);
    call("meshirRecv", {output.getView(e).data, getBytes(), source});
    return output;
  }
  if (auto send = dyn_cast<SendOp>(*op)) {
    input = l.getDense(op.getInput());
    call("meshirSend",
         {input.getView(e).data, getBytes(),
          getMember(send.getDestination(), send.getDestinationDynamic())});
    return input;
  }
  input = l.getTensor(op.getInput());
  l.release(op);
  return lowerExchange();
}

void codegen::lowerCollective(Lowering &l, Operation *op) {
  l.define(op->getResult(0),
           Collective(l, cast<CollectiveOpInterface>(op)).lower());
}
