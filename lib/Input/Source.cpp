#include "lib/Input/Source.h"

#include "lib/Input/Nesting.h"
#include "lib/Input/Trial.h"
#include "lib/Input/Verification.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::mesh;
using llvm::MemoryBuffer;
using llvm::MemoryBufferRef;

static OwningOpRef<ModuleOp> parseAndVerify(MemoryBufferRef source,
                                            MLIRContext *context) {
  llvm::SourceMgr manager;
  manager.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(source), SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(
      manager, ParserConfig(context, /*verifyAfterParse=*/false));
  if (!module || failed(verifyAll(*module)))
    return nullptr;
  return module;
}

static InFlightDiagnostic emitErrorAt(MemoryBufferRef source, size_t offset,
                                      MLIRContext *context) {
  StringRef before = source.getBuffer().take_front(offset);
  return emitError(FileLineColLoc::get(context, source.getBufferIdentifier(),
                                       before.count('\n') + 1,
                                       offset - before.rfind('\n')));
}

static LogicalResult refuseNesting(InFlightDiagnostic diag) {
  return diag << "nesting is deeper than the limit of " << kMaxNestingDepth;
}

static LogicalResult screenText(MemoryBufferRef source, MLIRContext *context) {
  StringRef text = source.getBuffer();
  if (llvm::hasUTF16ByteOrderMark(ArrayRef(text.data(), text.size())))
    return emitErrorAt(source, 0, context)
           << "the text is in UTF-16; save it as UTF-8";
  if (std::optional<size_t> offset = findExcessNesting(text))
    return refuseNesting(emitErrorAt(source, *offset, context));
  return success();
}

/// MLIR's reader trusts the counts and indices in bytecode, so damage can make
/// it assert, loop or take all memory. Let that happen to a child process.
static LogicalResult screenBytecode(MemoryBufferRef source,
                                    MLIRContext *context) {
  auto nestsTooDeep = [&] {
    // The child has none of the parent's threads, or use for its handlers.
    MLIRContext scratch(context->getDialectRegistry(),
                        MLIRContext::Threading::DISABLED);
    scratch.allowUnregisteredDialects(context->allowsUnregisteredDialects());
    scratch.getDiagEngine().registerHandler([](Diagnostic &) {});
    OwningOpRef<ModuleOp> module = parseAndVerify(source, &scratch);
    std::string text;
    llvm::raw_string_ostream stream(text);
    if (module)
      module->print(stream, OpPrintingFlags()
                                .assumeVerified()
                                .enableDebugInfo()
                                .elideLargeElementsAttrs()
                                .elideLargeResourceString());
    return findExcessNesting(text).has_value();
  };
  llvm::Expected<std::optional<bool>> isTooDeep =
      runTrial(source.getBufferSize(), nestsTooDeep);
  if (!isTooDeep)
    return emitErrorAt(source, 0, context)
           << "cannot start a process to check the bytecode: "
           << toString(isTooDeep.takeError());
  if (!*isTooDeep)
    return emitErrorAt(source, 0, context)
           << "the bytecode is corrupt, or nests far past the limit of "
           << kMaxNestingDepth;
  return **isTooDeep ? refuseNesting(emitErrorAt(source, 0, context))
                     : success();
}

std::unique_ptr<MemoryBuffer> mesh::screenSource(MemoryBufferRef source,
                                                 MLIRContext *context) {
  StringRef data = source.getBuffer();
  data.consume_front("\xEF\xBB\xBF");
  // Resources in bytecode need the alignment that a mapped file has.
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      data.size(), source.getBufferIdentifier(), llvm::Align(4096));
  if (!copy) {
    emitErrorAt(source, 0, context) << "there is no memory for the file";
    return nullptr;
  }
  llvm::copy(data, copy->getBufferStart());
  auto screen = isBytecode(*copy) ? screenBytecode : screenText;
  if (failed(screen(*copy, context)))
    return nullptr;
  return copy;
}

OwningOpRef<ModuleOp> mesh::readModule(MemoryBufferRef source,
                                       MLIRContext *context) {
  std::unique_ptr<MemoryBuffer> screened = screenSource(source, context);
  return screened ? parseAndVerify(*screened, context) : nullptr;
}
