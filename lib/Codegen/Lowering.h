// The walk over a function.
//
// Each op is visited once, in order. A scalar becomes a register and a tensor a
// formula. Nothing fails here: `checkSupport` has accepted the function.

#ifndef MESHIR_LIB_CODEGEN_LOWERING_H
#define MESHIR_LIB_CODEGEN_LOWERING_H

#include "lib/Codegen/Storage.h"
#include "mlir/IR/SymbolTable.h"

#include <variant>

namespace mlir::mesh::codegen {

class Lifetimes;

/// What a value of the program has become.
using Lowered = std::variant<Value, Formula>;
using LoweredValues = std::vector<Lowered>;

class Lowering {
public:
  Lowering(Emitter &e, SymbolTableCollection &symbols)
      : e(e), symbols(symbols), storage(e) {}

  /// Returns the operands of the terminator.
  LoweredValues lowerBlock(Block &block, LoweredValues arguments);

  Value getScalar(Value value) const { return scalars.at(value); }
  Index getIndex(OpFoldResult index) const;
  Sizes getIndices(ArrayRef<OpFoldResult> indices) const;
  Sizes getIndices(ValueRange indices) const;
  const Formula &getTensor(Value value) const {
    return tensors.at(value).formula;
  }
  /// For a tensor whose elements are each read many times: computes it first.
  const Formula &getStored(Value value);
  /// For a tensor that is needed as plain memory.
  Formula getDense(Value value);
  LoweredValues getAll(ValueRange values) const;

  /// Forgets the operands that die at `op`, so that their buffers can be
  /// reused.
  void release(Operation *op);
  void define(Value value, Lowered lowered);
  void define(ValueRange values, LoweredValues lowered);

  /// An op that stands for its kind of arithmetic in a term.
  template <typename Op>
  Operation *getPrototype(Type element) {
    Value operand = prototypes.addArgument(element, e.getLoc());
    OpBuilder builder(e.getContext());
    builder.setInsertionPointToEnd(&prototypes);
    return Op::create(builder, e.getLoc(), operand, operand);
  }

  Emitter &e;
  SymbolTableCollection &symbols;
  Storage storage;

private:
  void lower(Operation *op);
  /// Writes a new tensor to memory, unless it is better left to its users.
  void settle(Value value);

  struct Tensor {
    Formula formula;
    /// That of the memory when it was defined.
    unsigned depth = 0;
  };

  Block prototypes;
  DenseMap<Value, Value> scalars;
  DenseMap<Value, Tensor> tensors;
  const Lifetimes *lifetimes = nullptr;
};

/// Emits `function` with the signature of `runtime::Entry`.
void lowerEntry(Emitter &e, SymbolTableCollection &symbols, Operation *function,
                StringRef name);

void lowerCollective(Lowering &l, Operation *op);
void lowerConstant(Lowering &l, Operation *op);
void lowerControlFlow(Lowering &l, Operation *op);
void lowerElementwise(Lowering &l, Operation *op);
void lowerGenerate(Lowering &l, Region &body, const View &output);
void lowerLinalg(Lowering &l, Operation *op);
void lowerMatmul(Lowering &l, Operation *op);
void lowerQuery(Lowering &l, Operation *op);
void lowerTensorOp(Lowering &l, Operation *op);

/// Whether `op` is a reshape that `lowerMatmul` looks through. Its result keeps
/// the dimensions of its source.
bool isFoldedIntoPacking(Operation *op);

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_LOWERING_H
