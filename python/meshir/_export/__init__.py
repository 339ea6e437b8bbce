"""Writes a per-device function as StableHLO, with jaxlib's bindings.

`translator` walks meshir's IR and applies `rules`, which build ops with `hlo`. `module` adds the
signature. Only their use needs JAX installed.
"""
