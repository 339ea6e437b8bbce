// Writes formulas to memory.

#include "lib/Codegen/Storage.h"

#include "lib/Codegen/Elements.h"
#include "lib/Codegen/LoopKernels.h"

using namespace mlir;
using namespace mlir::mesh::codegen;

static Formula loadAll(const BufferRef &buffer, Type element,
                       ArrayRef<Index> sizes) {
  return Formula::load(View::dense(buffer->data, element, sizes), buffer);
}

Formula Storage::allocate(Type element, ArrayRef<Index> sizes) {
  return loadAll(memory.allocate(getByteCount(e, element, sizes)), element,
                 sizes);
}

void Storage::write(const Formula &formula, const View &output) {
  flush();
  emitMap(e, formula, output);
}

Formula Storage::copy(const Formula &formula) {
  flush();
  Formula result = allocate(formula.getElement(), formula.sizes);
  write(formula, result.getView(e));
  return result;
}

bool Storage::fuseEpilogue(const Formula &formula) {
  if (!formula.isComputed() || !awaitsProduct(formula))
    return false;
  const Formula &output = deferred->output;
  const BufferRef &buffer = output.getBuffer();
  if (!isExclusive(buffer, formula.countReads(buffer) + 1) ||
      !formula.canOverwrite(buffer) ||
      !product(formula.sizes).is(product(output.sizes)))
    return false;
  deferred->epilogue = formula.reshape(output.sizes);
  return deferred->epilogue.has_value();
}

Formula Storage::makeOwned(Formula formula) {
  Type element = formula.getElement();
  if (fuseEpilogue(formula)) {
    Formula result =
        loadAll(deferred->output.getBuffer(), element, formula.sizes);
    flush();
    return result;
  }
  flush();
  Index bytes = getByteCount(e, element, formula.sizes);
  for (const Term &term : formula.terms) {
    const BufferRef &buffer = term.buffer;
    if (!isExclusive(buffer, formula.countReads(buffer)) ||
        !formula.canOverwrite(buffer) ||
        buffer->bytes.getStaticOr(-1) != bytes.getStaticOr(-1))
      continue;
    Formula result = loadAll(buffer, element, formula.sizes);
    if (formula.isComputed())
      write(formula, result.getView(e));
    return result;
  }
  return copy(formula);
}

Formula Storage::makeDense(Formula formula) {
  return formula.isDense() ? formula : makeOwned(std::move(formula));
}

Formula Storage::reshape(Formula formula, ArrayRef<Index> sizes) {
  if (formula.isEmpty())
    return allocate(formula.getElement(), sizes);
  if (std::optional<Formula> reshaped = formula.reshape(sizes))
    return *reshaped;
  Formula dense = makeDense(std::move(formula));
  return Formula::load(
      View::dense(dense.getView(e).data, dense.getElement(), sizes),
      dense.getBuffer());
}

void Storage::defer(Product product) {
  flush();
  deferred = std::move(product);
}

bool Storage::awaitsProduct(const Formula &formula) const {
  return deferred && formula.countReads(deferred->output.getBuffer());
}

void Storage::flush() {
  if (deferred)
    emitProduct(e, *std::exchange(deferred, std::nullopt));
}
