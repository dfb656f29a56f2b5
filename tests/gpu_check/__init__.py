"""Checks the CUDA back end on a machine with a GPU; docs/gpu.md describes it.

The script needs only Python's standard library. It runs from a checkout, or from the archive that
`pack` makes, which has the same layout.
"""
