// A tensor as a function of position.
//
// While a function is lowered, each tensor is a formula for its elements. A
// tensor in memory is the formula with a single load. Slices, transposes and
// broadcasts change strides, and elementwise ops join formulas, so fusion is
// nothing more than not yet having written a formula to memory.

#ifndef MESHIR_LIB_CODEGEN_FORMULA_H
#define MESHIR_LIB_CODEGEN_FORMULA_H

#include "lib/Codegen/Memory.h"
#include "lib/Codegen/View.h"

namespace mlir::mesh::codegen {

/// One step of a formula. Its operands are earlier terms.
struct Term {
  enum Kind {
    /// `value[offset + position * strides]`.
    Load,
    /// `offset + position * strides` itself.
    Position,
    /// The register `value`, or `literal` inside a kernel.
    Scalar,
    /// Accumulator `number` of a reduction.
    Carried,
    /// Result `number` of `op`.
    Arithmetic,
    /// The operand as an `element`; `number` is 1 if it is unsigned.
    Convert,
    Select,
    /// `value[operands]`, laid out as `table`; 0 if that is out of bounds.
    Extract,
    /// The mesh.wrap_index `op` of (index, size, whether it executes).
    Wrap,
    /// Inside a kernel, an output. It is addressed like a load.
    Store
  };

  Term(Kind kind, Type element, ArrayRef<unsigned> operands = {})
      : kind(kind), element(element), operands(operands) {}

  bool isStrided() const {
    return kind == Load || kind == Position || kind == Store;
  }
  /// Whether the two are known to have the same value.
  bool is(const Term &other) const;
  Index getOffset(ArrayRef<Index> position) const;

  Kind kind;
  Type element;
  SmallVector<unsigned, 3> operands;
  Operation *op = nullptr;
  unsigned number = 0;
  Value value;
  TypedAttr literal;
  Index offset;
  SmallVector<Index, 3> strides;
  SmallVector<Axis, 0> table;
  /// What `value` points into, unless that is an argument or a constant.
  BufferRef buffer;
};

/// An index into one dimension: `offset + position * steps`.
struct Subscript {
  Index offset;
  SmallVector<std::pair<unsigned, Index>, 1> steps;
};

/// The value of a formula is that of its last term.
struct Formula {
  static Formula load(const View &view, BufferRef buffer = nullptr);
  static Formula splat(Value scalar, Type element, ArrayRef<Index> sizes);

  Type getElement() const { return terms.back().element; }
  bool isSplat() const { return terms.back().kind == Term::Scalar; }
  /// Of a tensor in memory.
  const BufferRef &getBuffer() const { return terms.back().buffer; }
  bool isInMemory() const { return terms.back().kind == Term::Load; }
  /// Whether it is known to have no elements.
  bool isEmpty() const;
  /// Whether an element takes more than a load or a register.
  bool isComputed() const { return terms.size() > 1; }
  bool has(Term::Kind kind) const;
  /// How many terms refer to `buffer`.
  int64_t countReads(const BufferRef &buffer) const;
  /// Whether each element reads only its own place in the dense `buffer`.
  bool canOverwrite(const BufferRef &buffer) const;
  /// Whether it is just the dense contents of `buffer`.
  bool is(const BufferRef &buffer) const {
    return buffer && terms.back().buffer == buffer && isInMemory() &&
           canOverwrite(buffer);
  }
  bool isDense() const { return isInMemory() && isDense(terms.back()); }
  bool isDense(const Term &term) const;
  /// Where a load or a store finds its elements.
  View getView(Emitter &e, const Term &term) const;
  View getView(Emitter &e) const { return getView(e, terms.back()); }

  /// Returns the number of the term, which may have been there already.
  unsigned add(Term term);
  unsigned addScalar(Value scalar, Type element);
  /// Adds the terms of `other`, which has the same sizes.
  unsigned add(const Formula &other);
  void addStore(const View &view, ArrayRef<unsigned> operands);
  /// The formula of just one term.
  Formula extract(unsigned root) const;

  /// `subscripts` holds one entry for each present dimension.
  Formula reindex(ArrayRef<Index> newSizes,
                  ArrayRef<Subscript> subscripts) const;
  Formula slice(ArrayRef<Index> offsets, ArrayRef<Index> newSizes) const;
  /// Fails if strides cannot express the new shape.
  std::optional<Formula> reshape(ArrayRef<Index> newSizes) const;
  Formula convertTo(Type element, bool isUnsigned) const;
  /// Dimension `i` of the result is dimension `order[i]`.
  Formula transpose(ArrayRef<int64_t> order) const;
  /// Drops dimensions of size 1 and merges neighbours among `count` dimensions
  /// from `begin`. Returns how many are left, which is at least one.
  unsigned coalesce(unsigned begin, unsigned count);
  void coalesce() { coalesce(0, sizes.size()); }

  void addToSignature(Emitter &e, Signature &signature);

  Sizes sizes;
  std::vector<Term> terms;
};

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_FORMULA_H
