// Writes formulas to memory.

#ifndef MESHIR_LIB_CODEGEN_STORAGE_H
#define MESHIR_LIB_CODEGEN_STORAGE_H

#include "lib/Codegen/MatmulKernel.h"

namespace mlir::mesh::codegen {

/// Decides where the tensors of one function go. A formula that is passed by
/// value gives up its buffers, which are reused if nothing else holds them.
class Storage {
public:
  explicit Storage(Emitter &e) : memory(e), e(e) {}

  /// A dense tensor with unspecified contents.
  Formula allocate(Type element, ArrayRef<Index> sizes);
  /// The same elements, dense and in a buffer that may be overwritten.
  Formula makeOwned(Formula formula);
  /// The same elements, dense and in a new buffer.
  Formula copy(const Formula &formula);
  Formula makeDense(Formula formula);
  Formula reshape(Formula formula, ArrayRef<Index> sizes);
  void write(const Formula &formula, const View &output);

  /// Holds back a product, so that the elementwise work after it can become its
  /// epilogue.
  void defer(Product product);
  /// Whether `formula` reads the product that is held back.
  bool awaitsProduct(const Formula &formula) const;
  /// Emits that product. Any code that reads memory must come after this.
  void flush();

  Memory memory;

private:
  bool fuseEpilogue(const Formula &formula);

  Emitter &e;
  std::optional<Product> deferred;
};

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_STORAGE_H
