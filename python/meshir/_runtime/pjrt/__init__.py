"""The jax backend: XLA compiles the exported StableHLO, and PJRT runs it. It imports JAX."""
