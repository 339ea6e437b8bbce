// Emits a change in where a dimension is cut.

#include "lib/Reshard/PlanEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mesh;

Value PlanEmitter::rechunk(Value shard, int64_t dim, ArrayRef<Part> group,
                           const Rechunk &rechunk) {
  if (rechunk.isIdentity())
    return shard;
  if (rechunk.devices == 1)
    return getWindow(shard, dim, rechunk.offset, rechunk.newChunk);
  if (std::optional<RechunkPlan> plan = planRechunk(rechunk))
    return shuffle(shard, dim, group, rechunk, *plan);
  return rechunk.newChunk < rechunk.oldChunk
             ? offerToAll(shard, dim, group, rechunk)
             : pickFromAll(shard, dim, group, rechunk);
}

/// `length` indices of a dimension from `start` on, padded where there are
/// none.
Value PlanEmitter::getWindow(Value value, int64_t dim, int64_t start,
                             int64_t length) {
  int64_t begin = std::max<int64_t>(start, 0);
  int64_t overlap = std::min(start + length, getShapeOf(value)[dim]) - begin;
  if (overlap == length)
    return extract(value, dim, builder.getIndexAttr(begin), length);
  Value padded = getFilled(value, getShapeWith(value, dim, length),
                           builder.getZeroAttr(getElementTypeOrSelf(value)));
  if (overlap <= 0)
    return padded;
  return insert(extract(value, dim, builder.getIndexAttr(begin), overlap),
                padded, dim, builder.getIndexAttr(begin - start));
}

Value PlanEmitter::lookUp(ArrayRef<int64_t> table, Value position) {
  if (llvm::all_equal(table))
    return arith::ConstantIndexOp::create(builder, loc, table.front());
  Value constant =
      arith::ConstantOp::create(builder, loc, builder.getI64TensorAttr(table));
  return arith::IndexCastOp::create(
      builder, loc, builder.getIndexType(),
      tensor::ExtractOp::create(builder, loc, constant, position));
}

namespace {
/// Indices from `begin` up to `end` of a new chunk come from `shift` further on
/// in the pool of all that the device has and has received.
struct Source {
  Value begin, end, shift;
};
} // namespace

Value PlanEmitter::remap(Value pool, int64_t dim, int64_t length,
                         IndexMap map) {
  Value init = getFilled(pool, getShapeWith(pool, dim, length), {});
  size_t rank = getShapeOf(init).size();
  auto buildBody = [&](OpBuilder &nested, Location, ValueRange) {
    ImplicitLocOpBuilder b(loc, nested);
    SmallVector<Value> indices;
    for (size_t d = 0; d < rank; ++d)
      indices.push_back(linalg::IndexOp::create(b, d));
    indices[dim] = map(b, indices[dim]);
    linalg::YieldOp::create(
        b, tensor::ExtractOp::create(b, pool, indices).getResult());
  };
  auto picked = linalg::GenericOp::create(
      builder, loc, init.getType(), ValueRange(), init,
      builder.getMultiDimIdentityMap(rank),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      buildBody);
  return picked.getResult(0);
}

template <typename OpT>
static Value with(ImplicitLocOpBuilder &b, Value lhs, int64_t rhs) {
  return b.createOrFold<OpT>(lhs, arith::ConstantIndexOp::create(b, rhs));
}

/// The old index of element `index` of a member's new chunk. Padding gets any
/// that exists.
static Value getOldIndex(ImplicitLocOpBuilder &b, const Rechunk &rechunk,
                         Value member, Value index) {
  if (rechunk.order == Order::Descending)
    member = with<arith::AddIOp>(b, with<arith::MulIOp>(b, member, -1),
                                 rechunk.devices - 1);
  Value start = with<arith::MulIOp>(b, member, rechunk.newChunk);
  index = arith::AddIOp::create(b, index,
                                with<arith::AddIOp>(b, start, rechunk.offset));
  if (rechunk.order == Order::Cyclic)
    return with<arith::RemUIOp>(b, index, rechunk.oldSize);
  return with<arith::MinSIOp>(b, with<arith::MaxSIOp>(b, index, 0),
                              rechunk.oldSize - 1);
}

Value PlanEmitter::pickFromAll(Value shard, int64_t dim, ArrayRef<Part> group,
                               const Rechunk &rechunk) {
  Value position = getPosition(group);
  return remap(create<AllGatherOp>(shard, group, dim), dim, rechunk.newChunk,
               [&](ImplicitLocOpBuilder &b, Value index) {
                 return getOldIndex(b, rechunk, position, index);
               });
}

/// Each member fills every new chunk as if it held all the elements. The
/// receiver keeps each element from the member that does.
Value PlanEmitter::offerToAll(Value shard, int64_t dim, ArrayRef<Part> group,
                              const Rechunk &rechunk) {
  Value position = getPosition(group);
  int64_t length = rechunk.newChunk;
  auto offer = [&](ImplicitLocOpBuilder &b, Value index) {
    Value member = with<arith::DivUIOp>(b, index, length);
    index =
        getOldIndex(b, rechunk, member, with<arith::RemUIOp>(b, index, length));
    return with<arith::RemUIOp>(b, index, rechunk.oldChunk);
  };
  auto keep = [&](ImplicitLocOpBuilder &b, Value index) -> Value {
    Value holder = with<arith::DivUIOp>(
        b, getOldIndex(b, rechunk, position, index), rechunk.oldChunk);
    return arith::AddIOp::create(b, with<arith::MulIOp>(b, holder, length),
                                 index);
  };
  Value offers = remap(shard, dim, rechunk.devices * length, offer);
  return remap(create<AllToAllOp>(offers, group, dim, dim), dim, length, keep);
}

/// What no source covers copies the pool's index 0.
static Value findInPool(ImplicitLocOpBuilder &b, Value index,
                        ArrayRef<Source> sources) {
  Value found = arith::ConstantIndexOp::create(b, 0);
  for (const Source &source : sources) {
    Value isCovered = arith::AndIOp::create(
        b,
        arith::CmpIOp::create(b, arith::CmpIPredicate::sge, index,
                              source.begin),
        arith::CmpIOp::create(b, arith::CmpIPredicate::slt, index, source.end));
    found = arith::SelectOp::create(
        b, isCovered, arith::AddIOp::create(b, index, source.shift), found);
  }
  return found;
}

/// Permutes the pieces that change hands, and assembles the new chunk.
Value PlanEmitter::shuffle(Value shard, int64_t dim, ArrayRef<Part> group,
                           const Rechunk &rechunk, const RechunkPlan &plan) {
  if (plan.kept.transfers.empty() && plan.rounds.empty())
    return getFilled(shard, getShapeWith(shard, dim, rechunk.newChunk),
                     builder.getZeroAttr(getElementTypeOrSelf(shard)));

  Value position = getPosition(group);
  // A window of `width` must lie inside the chunk, so it may start early.
  auto getStart = [&](const Transfer &transfer, int64_t width) {
    return std::min(transfer.from, rechunk.oldChunk - width);
  };
  auto send = [&](const Round &round) {
    SmallVector<int64_t> starts(rechunk.devices,
                                getStart(round.transfers.front(), round.width));
    SmallVector<int64_t> pairs;
    for (const Transfer &transfer : round.transfers) {
      starts[transfer.sender] = getStart(transfer, round.width);
      pairs.append({transfer.sender, transfer.receiver});
    }
    Value piece = extract(
        shard, dim, getAsOpFoldResult(lookUp(starts, position)), round.width);
    return permute(piece, group, pairs, /*sourceParts=*/{});
  };

  SmallVector<Value> pieces;
  SmallVector<Source> sources;
  int64_t poolSize = 0;
  auto addToPool = [&](const Round &round, Value piece) {
    int64_t width = getShapeOf(piece)[dim];
    SmallVector<int64_t> begins(rechunk.devices), ends(begins), shifts(begins);
    for (const Transfer &transfer : round.transfers) {
      begins[transfer.receiver] = transfer.to;
      ends[transfer.receiver] = transfer.to + transfer.length;
      shifts[transfer.receiver] =
          poolSize + transfer.from - getStart(transfer, width) - transfer.to;
    }
    sources.push_back({lookUp(begins, position), lookUp(ends, position),
                       lookUp(shifts, position)});
    pieces.push_back(piece);
    poolSize += width;
  };
  if (!plan.kept.transfers.empty())
    addToPool(plan.kept, shard);
  for (const Round &round : plan.rounds)
    addToPool(round, send(round));

  Value pool = builder.createOrFold<tensor::ConcatOp>(loc, dim, pieces);
  return remap(pool, dim, rechunk.newChunk,
               [&](ImplicitLocOpBuilder &b, Value index) {
                 return findInPool(b, index, sources);
               });
}
