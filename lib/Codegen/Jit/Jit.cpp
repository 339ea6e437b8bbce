// From a per-device function to machine code.

#include "lib/Codegen/Jit/Jit.h"

#include "lib/Codegen/Emit/ToLLVM.h"
#include "lib/Codegen/Schedule/MakeSchedule.h"
#include "lib/Matmul/CollapseMatmul.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;
namespace orc = llvm::orc;

/// Kernels are vectorized and unrolled already, so little is left to do.
static llvm::Error optimize(llvm::Module &module,
                            llvm::TargetMachine &machine) {
  // A long function is a list of calls, which is not worth the time.
  constexpr unsigned kMaxInstructions = 400;
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("prefer-vector-width", "512");
    function.addFnAttr("min-legal-vector-width", "512");
    if (!function.hasLocalLinkage() &&
        function.getInstructionCount() > kMaxInstructions) {
      function.addFnAttr(llvm::Attribute::OptimizeNone);
      function.addFnAttr(llvm::Attribute::NoInline);
    }
  }

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::FunctionPassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(
          passes, "early-cse,simplifycfg,loop-mssa(licm)"))
    return error;
  for (llvm::Function &function : module)
    if (!function.isDeclaration() && !function.hasOptNone())
      passes.run(function, functions);
  return llvm::Error::success();
}

static llvm::Expected<std::unique_ptr<orc::LLJIT>>
createEngine(orc::ThreadSafeModule code, const Target &target) {
  orc::JITTargetMachineBuilder builder{
      llvm::Triple(llvm::sys::getProcessTriple())};
  builder.setCPU(target.cpu).addFeatures(target.features);
  builder.setCodeModel(llvm::CodeModel::Small);
  builder.setRelocationModel(llvm::Reloc::PIC_);
  auto machine = builder.createTargetMachine();
  if (!machine)
    return machine.takeError();
  llvm::Module &module = *code.getModuleUnlocked();
  module.setTargetTriple((*machine)->getTargetTriple());
  module.setDataLayout((*machine)->createDataLayout());
  if (llvm::Error error = optimize(module, **machine))
    return error;

  auto engine = orc::LLJITBuilder()
                    .setJITTargetMachineBuilder(builder)
                    .setPlatformSetUp(orc::setUpInactivePlatform)
                    .create();
  if (!engine)
    return engine;
  orc::SymbolMap symbols;
  for (auto [name, address] : runtime::getSymbols())
    symbols[(*engine)->mangleAndIntern(name)] = {
        orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
  if (llvm::Error error = (*engine)->getMainJITDylib().define(
          orc::absoluteSymbols(std::move(symbols))))
    return error;
  // Processors without instructions for f16 convert it with calls to libgcc.
  auto libgcc = orc::DynamicLibrarySearchGenerator::Load("libgcc_s.so.1", 0);
  if (libgcc)
    (*engine)->getMainJITDylib().addGenerator(std::move(*libgcc));
  else
    llvm::consumeError(libgcc.takeError());
  if (llvm::Error error = (*engine)->addIRModule(std::move(code)))
    return error;
  return engine;
}

std::unique_ptr<Jit> Jit::compile(ModuleOp module, StringRef entry,
                                  StringRef cpu) {
  Location loc = module.getLoc();
  FailureOr<Target> target = Target::get(loc, cpu);
  if (failed(target))
    return nullptr;
  if (!target->missingOnHost.empty()) {
    emitError(loc) << "code for '" << cpu << "' cannot run on this processor, "
                   << "which lacks " << target->missingOnHost;
    return nullptr;
  }
  target->isInProcess = true;

  OwningOpRef<ModuleOp> copy = module.clone();
  collapseMatmuls(*copy);
  OwningOpRef<ModuleOp> lowered;
  if (FailureOr<Schedule> schedule = makeSchedule(*copy, entry, *target);
      succeeded(schedule))
    lowered = emitLLVM(*schedule, loc, *target);
  if (!lowered)
    return nullptr;
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(*lowered, *context);
  if (!code)
    return nullptr;

  auto fail = [&](llvm::Error error) {
    emitError(loc, "cannot make machine code: ") << toString(std::move(error));
    return nullptr;
  };
  auto engine = createEngine({std::move(code), std::move(context)}, *target);
  if (!engine)
    return fail(engine.takeError());
  auto address = (*engine)->lookup(getEntrySymbol(entry));
  if (!address)
    return fail(address.takeError());
  return std::unique_ptr<Jit>(
      new Jit(std::move(*engine), address->toPtr<runtime::Entry>()));
}

Jit::Jit(std::unique_ptr<orc::LLJIT> engine, runtime::Entry entry)
    : engine(std::move(engine)), entry(entry) {}

Jit::~Jit() = default;
