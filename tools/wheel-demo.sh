#!/usr/bin/env bash
# Installs a wheel in an empty environment, and runs the demo and the tools: wheel-demo.sh WHEEL
set -euo pipefail
wheel=$(realpath "${1:?usage: wheel-demo.sh WHEEL}")
examples=$(realpath "$(dirname "$0")/../examples")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${PYTHON:-python3}" -m venv "$scratch/venv"

# Nothing of the checkout or of its build may stand in for what the wheel lacks.
cd "$scratch"
unset PYTHONPATH LD_LIBRARY_PATH
venv/bin/pip install --quiet --disable-pip-version-check "$wheel"

set -x
venv/bin/python "$examples/mlp.py"
venv/bin/mesh-run "$examples/mlp.mlir" --check
venv/bin/mesh-opt "$examples/mlp.mlir" --mesh-spmd --emit-bytecode -o local.mlirbc
venv/bin/mesh-run local.mlirbc
venv/bin/mesh-lsp-server --version
venv/bin/mesh-translate --help >/dev/null

# Reading StableHLO needs an extra, which nothing above may need.
venv/bin/pip install --quiet --disable-pip-version-check "${wheel}[jax]"
venv/bin/mesh-translate --import-stablehlo - -o imported.mlirbc <<'MLIR'
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.tanh %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
MLIR
venv/bin/mesh-run imported.mlirbc --check
