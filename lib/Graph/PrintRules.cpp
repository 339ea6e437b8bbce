#include "lib/Graph/OpRules.h"
#include "lib/Graph/Passes.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::mesh {
#define GEN_PASS_DEF_PRINTRULESPASS
#include "lib/Graph/Passes.h.inc"
} // namespace mlir::mesh

using namespace mlir;
using namespace mlir::mesh;

namespace {

struct PrintRulesPass final : mesh::impl::PrintRulesPassBase<PrintRulesPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registerFactorRules(registry);
  }

  void runOnOperation() override {
    getOperation()->walk<WalkOrder::PreOrder>([](Operation *op) {
      std::optional<FactorRule> rule = getFactorRule(op);
      if (!rule || rule->getNumPorts() == 0)
        return WalkResult::advance();
      std::string text;
      llvm::raw_string_ostream stream(text);
      rule->print(stream);
      op->setDiscardableAttr("factor_rule",
                             StringAttr::get(op->getContext(), text));
      // The rule covers what its regions do.
      return WalkResult::skip();
    });
  }
};

} // namespace
