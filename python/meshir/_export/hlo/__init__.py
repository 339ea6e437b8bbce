"""Builds StableHLO at jaxlib's current insertion point. It knows nothing of meshir's IR."""
