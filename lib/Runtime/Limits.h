#ifndef MESHIR_LIB_RUNTIME_MEMORYLIMIT_H
#define MESHIR_LIB_RUNTIME_MEMORYLIMIT_H

#include <cstdint>
#include <string>

namespace mlir::mesh::runtime {

/// The bytes of memory and swap that this process may use: the machine's, or
/// less if a control group says so. `root` is put before every path.
int64_t readMemoryLimit(const std::string &root = "");

/// The same, as it was at the first call.
int64_t getMemoryLimit();

} // namespace mlir::mesh::runtime

#endif // MESHIR_LIB_RUNTIME_MEMORYLIMIT_H
