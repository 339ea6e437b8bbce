#ifndef MESHIR_LIB_RULES_FACTORRULEINTERFACE_TD
#define MESHIR_LIB_RULES_FACTORRULEINTERFACE_TD

include "mlir/IR/OpBase.td"

def FactorRuleOpInterface : OpInterface<"FactorRuleOpInterface"> {
  let cppNamespace = "::mlir::mesh";
  let description = [{
    An op that tells propagation and the partitioner how its work divides.

    Each device runs the same op on its shards: operands and result types
    change, attributes and regions do not. So a factor may be splittable only
    if nothing else in the op depends on its size or on a position along it.
    The op never sees padding.
  }];
  let methods = [
    InterfaceMethod<[{
        Fills in `rule`, which arrives with an entry for each ranked tensor
        operand and result, and with every dimension whole.
      }], "void", "populateFactorRule", (ins "::mlir::mesh::FactorRule &":$rule)>
  ];
}

#endif // MESHIR_LIB_RULES_FACTORRULEINTERFACE_TD
