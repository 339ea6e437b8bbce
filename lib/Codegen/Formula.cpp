// A tensor as a function of position.

#include "lib/Codegen/Formula.h"

#include "lib/Codegen/Elements.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

bool Term::is(const Term &other) const {
  return kind == other.kind && op == other.op && value == other.value &&
         element == other.element && number == other.number &&
         operands == other.operands && offset.is(other.offset) &&
         areSame(strides, other.strides) &&
         llvm::equal(table, other.table, [](Axis a, Axis b) {
           return a.size.is(b.size) && a.stride.is(b.stride);
         });
}

Index Term::getOffset(ArrayRef<Index> position) const {
  Index sum = offset;
  for (auto [index, stride] : llvm::zip_equal(position, strides))
    sum = sum + index * stride;
  return sum;
}

static Term makeAccess(Term::Kind kind, const View &view) {
  Term term(kind, view.element);
  term.value = view.data;
  for (Axis axis : view.axes)
    term.strides.push_back(axis.stride);
  return term;
}

Formula Formula::load(const View &view, BufferRef buffer) {
  Formula formula = {view.getSizes(), {makeAccess(Term::Load, view)}};
  formula.terms[0].buffer = std::move(buffer);
  return formula;
}

Formula Formula::splat(Value scalar, Type element, ArrayRef<Index> sizes) {
  Formula formula = {Sizes(sizes), {}};
  formula.addScalar(scalar, element);
  return formula;
}

bool Formula::isEmpty() const {
  return llvm::any_of(sizes, [](Index size) { return size.is(0); });
}

bool Formula::has(Term::Kind kind) const {
  return llvm::any_of(terms,
                      [&](const Term &term) { return term.kind == kind; });
}

int64_t Formula::countReads(const BufferRef &buffer) const {
  return llvm::count_if(
      terms, [&](const Term &term) { return buffer && term.buffer == buffer; });
}

bool Formula::isDense(const Term &term) const {
  View view;
  for (auto [size, stride] : llvm::zip_equal(sizes, term.strides))
    view.axes.push_back({size, stride});
  return view.isDense();
}

bool Formula::canOverwrite(const BufferRef &buffer) const {
  return llvm::all_of(terms, [&](const Term &term) {
    return term.buffer != buffer ||
           (term.kind == Term::Load && term.value == buffer->data &&
            term.offset.is(0) && isDense(term) &&
            getByteSize(term.element) == getByteSize(getElement()));
  });
}

View Formula::getView(Emitter &e, const Term &term) const {
  View view = {
      advance(e, term.value, term.element, term.offset), term.element, {}};
  for (auto [size, stride] : llvm::zip_equal(sizes, term.strides))
    view.axes.push_back({size, stride});
  return view;
}

//===----------------------------------------------------------------------===//
// Terms
//===----------------------------------------------------------------------===//

unsigned Formula::add(Term term) {
  // Formulas are cut off at about a hundred terms, but one op's body is not.
  constexpr size_t kWindow = 256;
  for (size_t i = terms.size() - std::min(terms.size(), kWindow);
       i < terms.size(); ++i)
    if (terms[i].is(term))
      return i;
  terms.push_back(std::move(term));
  return terms.size() - 1;
}

unsigned Formula::addScalar(Value scalar, Type element) {
  Term term(Term::Scalar, element);
  term.value = scalar;
  return add(std::move(term));
}

unsigned Formula::add(const Formula &other) {
  SmallVector<unsigned> numbers;
  for (Term term : other.terms) {
    for (unsigned &operand : term.operands)
      operand = numbers[operand];
    numbers.push_back(add(std::move(term)));
  }
  return numbers.back();
}

void Formula::addStore(const View &view, ArrayRef<unsigned> operands) {
  terms.push_back(makeAccess(Term::Store, view));
  terms.back().operands.assign(operands);
}

Formula Formula::extract(unsigned root) const {
  SmallVector<bool> isUsed(root + 1);
  isUsed[root] = true;
  for (unsigned i = root + 1; i--;)
    if (isUsed[i])
      for (unsigned operand : terms[i].operands)
        isUsed[operand] = true;

  Formula result = {sizes, {}};
  SmallVector<unsigned> numbers(root + 1);
  for (unsigned i = 0; i <= root; ++i) {
    if (!isUsed[i])
      continue;
    numbers[i] = result.terms.size();
    for (unsigned &operand : result.terms.emplace_back(terms[i]).operands)
      operand = numbers[operand];
  }
  return result;
}

Formula Formula::convertTo(Type element, bool isUnsigned) const {
  Formula result = *this;
  if (element != getElement()) {
    unsigned root = terms.size() - 1;
    result.terms.emplace_back(Term::Convert, element, root).number =
        isUnsigned || getElement().isInteger(1);
  }
  return result;
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

Formula Formula::reindex(ArrayRef<Index> newSizes,
                         ArrayRef<Subscript> subscripts) const {
  Formula result = {Sizes(newSizes), terms};
  for (Term &term : result.terms) {
    if (!term.isStrided())
      continue;
    Sizes strides(newSizes.size());
    for (auto [subscript, stride] : llvm::zip_equal(subscripts, term.strides)) {
      term.offset = term.offset + subscript.offset * stride;
      for (auto [dim, step] : subscript.steps)
        strides[dim] = strides[dim] + step * stride;
    }
    term.strides.assign(strides);
  }
  return result;
}

Formula Formula::slice(ArrayRef<Index> offsets,
                       ArrayRef<Index> newSizes) const {
  SmallVector<Subscript> subscripts;
  for (auto [dim, offset] : llvm::enumerate(offsets))
    subscripts.push_back({offset, {{dim, 1}}});
  return reindex(newSizes, subscripts);
}

std::optional<Formula> Formula::reshape(ArrayRef<Index> newSizes) const {
  Formula result = {Sizes(newSizes), terms};
  for (Term &term : result.terms) {
    if (!term.isStrided())
      continue;
    Axes axes;
    for (auto [size, stride] : llvm::zip_equal(sizes, term.strides))
      axes.push_back({size, stride});
    std::optional<Sizes> strides = getReshapedStrides(axes, newSizes);
    if (!strides)
      return std::nullopt;
    term.strides.assign(*strides);
  }
  return result;
}

Formula Formula::transpose(ArrayRef<int64_t> order) const {
  SmallVector<Subscript> subscripts(order.size());
  Sizes newSizes;
  for (auto [dim, source] : llvm::enumerate(order)) {
    subscripts[source].steps.emplace_back(dim, 1);
    newSizes.push_back(sizes[source]);
  }
  return reindex(newSizes, subscripts);
}

unsigned Formula::coalesce(unsigned begin, unsigned count) {
  auto strided = llvm::make_filter_range(
      terms, [](const Term &term) { return term.isStrided(); });
  auto erase = [&](size_t dim) {
    sizes.erase(sizes.begin() + dim);
    for (Term &term : strided)
      term.strides.erase(term.strides.begin() + dim);
    --count;
  };
  // A run-time stride is known only as the product of the neighbour's stride
  // and its size before merging.
  Index innerSize;
  Sizes innerStrides;
  for (size_t dim = begin + count; dim-- > begin;) {
    if (sizes[dim].is(1)) {
      erase(dim);
      continue;
    }
    Sizes strides;
    for (const Term &term : strided)
      strides.push_back(term.strides[dim]);
    bool continuesInner =
        dim + 1 < begin + count &&
        llvm::equal(strides, innerStrides, [&](Index outer, Index inner) {
          return outer.isProduct(inner, innerSize);
        });
    innerSize = sizes[dim];
    innerStrides = strides;
    if (continuesInner) {
      sizes[dim + 1] = sizes[dim + 1] * sizes[dim];
      erase(dim);
    }
  }
  if (count)
    return count;
  sizes.insert(sizes.begin() + begin, 1);
  for (Term &term : strided)
    term.strides.insert(term.strides.begin() + begin, term.kind == Term::Store);
  return 1;
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

/// Builds in the constants that allow better code: integers and exponents. The
/// others are parameters, so that kernels which differ only in them are one.
static void chooseLiterals(MutableArrayRef<Term> terms) {
  auto buildIn = [](Term &term) {
    if (term.kind == Term::Scalar && term.value &&
        matchPattern(term.value, m_Constant(&term.literal)))
      term.value = nullptr;
  };
  for (Term &term : terms) {
    if (!isa<FloatType>(term.element))
      buildIn(term);
    if (term.kind == Term::Arithmetic && isa<math::PowFOp>(term.op))
      buildIn(terms[term.operands[1]]);
  }
}

void Formula::addToSignature(Emitter &e, Signature &signature) {
  chooseLiterals(terms);
  signature.addKey(sizes.size());
  for (Index &size : sizes)
    signature.add(size);
  signature.addKey(terms.size());
  for (Term &term : terms) {
    if (term.kind == Term::Load || term.kind == Term::Store)
      term.value = advance(e, term.value, term.element,
                           std::exchange(term.offset, Index()));
    signature.addKey(term.kind);
    signature.addKey(term.element);
    signature.addKey(term.number);
    signature.addKey(term.literal);
    signature.addKey(term.operands.size());
    for (unsigned operand : term.operands)
      signature.addKey(operand);
    signature.addKey(term.op ? term.op->getName().getIdentifier() : nullptr);
    if (term.op)
      signature.addKey(term.kind == Term::Wrap
                           ? Attribute(LocationAttr(term.op->getLoc()))
                           : term.op->getAttr("predicate"));
    signature.add(term.value);
    signature.add(term.offset);
    for (Index &stride : term.strides)
      signature.add(stride);
    codegen::addToSignature(signature, term.table);
  }
}
