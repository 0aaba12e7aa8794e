"""Phase unwrapping, in memory and blockwise."""
