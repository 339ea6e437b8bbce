// The version of the dialect in bytecode. A change to an op's properties or to
// an attribute's text needs a new version, an upgrade from the old one, and a
// frozen sample in test/Dialect/Bytecode.

#include "dialect/mesh/MeshDialect.h"
#include "mlir/Bytecode/BytecodeImplementation.h"

using namespace mlir;
using namespace mlir::mesh;

static constexpr uint64_t kVersion = 1;

namespace {
struct Version final : DialectVersion {
  explicit Version(uint64_t number) : number(number) {}
  uint64_t number;
};

struct BytecodeInterface final : BytecodeDialectInterface {
  explicit BytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t number = 0;
    if (failed(reader.readVarInt(number)))
      return nullptr;
    if (number > kVersion) {
      reader.emitError()
          << "the file has version " << number
          << " of the mesh dialect, but this release reads up to " << kVersion;
      return nullptr;
    }
    return std::make_unique<Version>(number);
  }
};
} // namespace

void MeshDialect::registerBytecodeInterface() {
  addInterfaces<BytecodeInterface>();
}
