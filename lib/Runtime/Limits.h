// How much of the machine this process may use.

#ifndef MESHIR_LIB_RUNTIME_LIMITS_H
#define MESHIR_LIB_RUNTIME_LIMITS_H

#include <cstdint>
#include <string>

namespace mlir::mesh::runtime {

/// The bytes of memory and swap that this process may use: the machine's, or
/// less if a control group says so. `root` is put before every path.
int64_t readMemoryLimit(const std::string &root = "");

/// The same, as it was at the first call.
int64_t getMemoryLimit();

/// The whole cores that a control group's quota pays for, which are at least
/// one, or INT64_MAX.
int64_t readCoreQuota(const std::string &root = "");

/// The cores that this thread may run on now, within the quota of the first
/// call.
int64_t countCores();

} // namespace mlir::mesh::runtime

#endif // MESHIR_LIB_RUNTIME_LIMITS_H
