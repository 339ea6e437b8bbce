// From per-device functions to the LLVM dialect.

#include "lib/Codegen/ToLLVM.h"

#include "lib/Codegen/Lowering.h"
#include "lib/Codegen/Passes.h"
#include "lib/Codegen/Prepare.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::mesh {
#define GEN_PASS_DEF_TOLLVMPASS
#include "lib/Codegen/Passes.h.inc"
} // namespace mlir::mesh

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

void mesh::registerCodegenDialects(DialectRegistry &registry) {
  registry.insert<LLVM::LLVMDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

std::string codegen::getEntrySymbol(StringRef entry) {
  std::string symbol = "mesh.entry.";
  llvm::raw_string_ostream stream(symbol);
  llvm::printEscapedString(entry, stream);
  return symbol;
}

static LogicalResult convertArithmetic(ModuleOp module) {
  MLIRContext *context = module.getContext();
  IRRewriter rewriter(context);
  (void)eraseUnreachableBlocks(rewriter, module->getRegions());

  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyFullConversion(module, target, std::move(patterns), config);
}

OwningOpRef<ModuleOp> codegen::lowerToLLVM(ModuleOp module,
                                           ArrayRef<StringRef> entries,
                                           const Target &target) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, LLVM::LLVMDialect, math::MathDialect,
                    scf::SCFDialect, ub::UBDialect, vector::VectorDialect>();
  if (failed(prepare(module)))
    return nullptr;
  OwningOpRef<ModuleOp> output = ModuleOp::create(module.getLoc());
  Emitter e(*output, target);
  SymbolTableCollection symbols;
  for (StringRef name : entries) {
    auto entry = symbols.getSymbolTable(module).lookup<func::FuncOp>(name);
    if (!entry) {
      emitError(module.getLoc(), "there is no function @") << name;
      return nullptr;
    }
    if (failed(checkSupport(entry, symbols)))
      return nullptr;
    lowerEntry(e, symbols, entry, getEntrySymbol(name));
  }
  if (failed(convertArithmetic(*output)))
    return nullptr;
  return output;
}

namespace {

struct ToLLVMPass final : mesh::impl::ToLLVMPassBase<ToLLVMPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Target> target = Target::get(module.getLoc(), cpu, triple);
    if (failed(target))
      return signalPassFailure();
    SmallVector<StringRef> entries;
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic())
        entries.push_back(function.getName());
    OwningOpRef<ModuleOp> output = lowerToLLVM(module, entries, *target);
    if (!output)
      return signalPassFailure();
    module.getBodyRegion().takeBody(output->getBodyRegion());
  }
};

} // namespace
