#ifndef MESHIR_LIB_PIPELINES_REGISTRATION_H
#define MESHIR_LIB_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::mesh {

/// Adds `mesh` and the upstream dialects that programs are written in or
/// lowered through.
void registerDialects(DialectRegistry &registry);

/// Registers our passes and pipelines, and upstream's general transformations.
/// Later calls do nothing.
void registerPasses();

} // namespace mlir::mesh

#endif // MESHIR_LIB_PIPELINES_REGISTRATION_H
