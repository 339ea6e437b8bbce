include "dialect/mesh/MeshOps.td"
