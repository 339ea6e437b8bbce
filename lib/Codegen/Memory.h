// Buffers and their places in the workspace.

#ifndef MESHIR_LIB_CODEGEN_MEMORY_H
#define MESHIR_LIB_CODEGEN_MEMORY_H

#include "lib/Codegen/Emitter.h"

#include <deque>
#include <memory>

namespace mlir::mesh::codegen {

struct Buffer {
  Value data;
  Index bytes;
  /// How many regions enclose the allocation.
  unsigned depth = 0;
  /// References that only keep the memory reserved, and will not read what it
  /// holds now.
  unsigned numReservations = 0;
  /// Times in program order.
  int64_t start = 0, end = INT64_MAX;
  bool isInWorkspace = false;
  /// Whether it goes back to the runtime when it dies.
  bool isOnHeap = false;
};

/// A buffer lives for as long as the lowering holds a reference to it.
using BufferRef = std::shared_ptr<Buffer>;

/// Whether nothing will read `buffer` but through `known` references.
inline bool isExclusive(const BufferRef &buffer, int64_t known = 1) {
  return buffer && buffer.use_count() == known + buffer->numReservations;
}

/// The bytes of a dense tensor, or a negative number if that overflows.
Index getByteCount(Emitter &e, Type element, ArrayRef<Index> sizes);

/// The memory of one function. Buffers of static size share a workspace, and
/// the others come from the runtime.
class Memory {
public:
  explicit Memory(Emitter &e) : e(e) {}

  BufferRef allocate(Index bytes);

  /// Takes over memory from meshirAllocate.
  BufferRef adopt(Value data, Index bytes);
  /// Takes `buffer` out of the workspace, if it is there, and puts it at the
  /// address that `emitAddress` computes.
  bool relocate(Buffer &buffer, function_ref<Value()> emitAddress);

  unsigned getDepth() const { return depth; }
  void enterRegion() { ++depth; }
  void leaveRegion() { --depth; }
  /// Frees what was allocated in the current region and is no longer held.
  void collect();

  /// Places the buffers, and returns the size of the workspace or a negative
  /// number if it overflows. `emitBase` gets that size and gives the address.
  int64_t plan(function_ref<Value(int64_t)> emitBase);

private:
  Emitter &e;
  std::deque<Buffer> buffers;
  SmallVector<Buffer *> garbage;
  /// Placeholders and the addresses that will replace them.
  SmallVector<std::pair<Value, Value>> relocations;
  int64_t time = 0;
  unsigned depth = 0;
};

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_MEMORY_H
