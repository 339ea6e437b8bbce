// Buffers and their places in the workspace.

#include "lib/Codegen/Memory.h"

#include "lib/Codegen/Elements.h"
#include "lib/Runtime/Abi.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

Index codegen::getByteCount(Emitter &e, Type element, ArrayRef<Index> sizes) {
  if (llvm::any_of(sizes, [](Index size) { return size.is(0); }))
    return 0;
  int64_t known = getByteSize(element);
  for (Index size : sizes)
    if (llvm::MulOverflow(known, size.getStaticOr(1), known))
      return -1;
  Index bytes = known;
  for (Index size : sizes) {
    if (size.isStatic())
      continue;
    auto wide = arith::MulUIExtendedOp::create(e, e.get(bytes), e.get(size));
    bytes = e.select(e.compare(Predicate::eq, {e, wide.getHigh()}, 0),
                     Index(e, wide.getLow()), Index(-1));
  }
  return bytes;
}

BufferRef Memory::adopt(Value data, Index bytes) {
  Buffer &buffer = buffers.emplace_back(Buffer{data, bytes, depth});
  buffer.start = time++;
  buffer.isOnHeap = true;
  return BufferRef(&buffer, [this](Buffer *dead) {
    dead->end = time++;
    if (dead->isOnHeap)
      garbage.push_back(dead);
  });
}

BufferRef Memory::allocate(Index bytes) {
  if (bytes.getStaticOr(-1) < 0)
    return adopt(e.callRuntime("meshirAllocate", e.pointer, e.get(bytes)),
                 bytes);
  // A placeholder, until all lifetimes are known.
  BufferRef buffer = adopt(LLVM::PoisonOp::create(e, e.pointer), bytes);
  buffer->isOnHeap = false;
  buffer->isInWorkspace = true;
  return buffer;
}

bool Memory::relocate(Buffer &buffer, function_ref<Value()> emitAddress) {
  if (!buffer.isInWorkspace)
    return false;
  buffer.isInWorkspace = false;
  // Formulas may still name the placeholder, so it stays until `plan`.
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPoint(buffer.data.getDefiningOp());
  relocations.emplace_back(buffer.data, emitAddress());
  return true;
}

void Memory::collect() {
  llvm::erase_if(garbage, [&](Buffer *buffer) {
    if (buffer->depth != depth)
      return false;
    e.callRuntime("meshirFree", nullptr, buffer->data);
    return true;
  });
}

namespace {
struct Placement {
  int64_t start, end;
  uint64_t low, high;
  Value placeholder;
};
} // namespace

/// Gives each buffer, largest first, the lowest address that is free for all
/// of its life. Returns the size of the whole.
static uint64_t place(MutableArrayRef<Placement> buffers) {
  llvm::stable_sort(buffers, [](const Placement &a, const Placement &b) {
    return a.high > b.high;
  });
  uint64_t total = 0;
  std::vector<Placement> byAddress;
  for (Placement &buffer : buffers) {
    uint64_t bytes = buffer.high;
    for (const Placement &other : byAddress) {
      if (other.low >= buffer.high)
        break;
      if (other.start < buffer.end && buffer.start < other.end) {
        buffer.low = std::max(buffer.low, other.high);
        buffer.high = llvm::SaturatingAdd(buffer.low, bytes);
      }
    }
    byAddress.insert(llvm::partition_point(byAddress,
                                           [&](const Placement &other) {
                                             return other.low <= buffer.low;
                                           }),
                     buffer);
    total = std::max(total, buffer.high);
  }
  return total;
}

int64_t Memory::plan(function_ref<Value(int64_t)> emitBase) {
  std::vector<Placement> placements;
  for (Buffer &buffer : buffers)
    if (buffer.isInWorkspace)
      placements.push_back({buffer.start, buffer.end, 0,
                            llvm::alignTo(uint64_t(buffer.bytes.getStatic()),
                                          uint64_t(runtime::kAlignment)),
                            buffer.data});
  int64_t total = place(placements);

  OpBuilder::InsertionGuard guard(e);
  Value base = placements.empty() ? nullptr : emitBase(total);
  for (Placement &buffer : placements) {
    e.setInsertionPoint(buffer.placeholder.getDefiningOp());
    relocations.emplace_back(buffer.placeholder,
                             advance(e, base, e.getI8Type(), buffer.low));
  }
  for (auto [placeholder, address] : relocations) {
    placeholder.replaceAllUsesWith(address);
    placeholder.getDefiningOp()->erase();
  }
  return total;
}
