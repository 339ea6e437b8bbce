#ifndef MESHIR_LIB_RUNTIME_MEMORY_H
#define MESHIR_LIB_RUNTIME_MEMORY_H

#include <cstdint>
#include <memory>

namespace mlir::mesh::runtime {

struct FreeBlock {
  void operator()(char *data) const;
};

/// Uninitialized memory at a multiple of kAlignment.
using Block = std::unique_ptr<char, FreeBlock>;

/// Returns null if there is no memory.
Block allocateBlock(int64_t bytes);

/// The bytes of memory and swap of this machine.
int64_t getMachineMemory();

} // namespace mlir::mesh::runtime

#endif // MESHIR_LIB_RUNTIME_MEMORY_H
