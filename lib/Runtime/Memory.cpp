#include "lib/Runtime/Memory.h"

#include "lib/Runtime/Abi.h"

#include <cstdlib>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sysinfo.h>
#endif

using namespace mlir::mesh;
using namespace mlir::mesh::runtime;

/// Huge pages save most of the page faults and TLB misses of a large tensor.
static void adviseHugePages([[maybe_unused]] char *data,
                            [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr int64_t kThreshold = 4 << 20;
  if (bytes < kThreshold)
    return;
  int64_t skip = -reinterpret_cast<uintptr_t>(data) % sysconf(_SC_PAGESIZE);
  madvise(data + skip, bytes - skip, MADV_HUGEPAGE);
#endif
}

// glibc's aligned_alloc cannot reuse a freed block for a request of the same
// size, so align by hand. The byte before the data holds the offset.
Block runtime::allocateBlock(int64_t bytes) {
  char *base =
      static_cast<char *>(std::malloc(static_cast<size_t>(bytes) + kAlignment));
  if (!base)
    return nullptr;
  int64_t offset = kAlignment - reinterpret_cast<uintptr_t>(base) % kAlignment;
  base[offset - 1] = static_cast<char>(offset);
  adviseHugePages(base + offset, bytes);
  return Block(base + offset);
}

void FreeBlock::operator()(char *data) const { std::free(data - data[-1]); }

int64_t runtime::getMachineMemory() {
  static const int64_t bytes = [] {
    int64_t total = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
#ifdef __linux__
    if (struct sysinfo info; sysinfo(&info) == 0)
      total += info.totalswap * info.mem_unit;
#endif
    return total;
  }();
  return bytes;
}
