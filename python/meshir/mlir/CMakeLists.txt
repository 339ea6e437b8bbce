# Our additions to meshir.mlir: declare them with ADD_TO_PARENT MeshirPythonSources.
