"""Blocks, their store and their Dask tasks, for arrays larger than memory. It contains no model.

Each block is solved with a halo and contracted to a small graph. The graphs are joined and solved
together, and the result is mapped back to pixels lazily. `options` and `grid` do not need Dask.
"""
