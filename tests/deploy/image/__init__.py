"""`./dev image-test`. It needs Python 3.10 and an engine, and nothing of the toolchain."""
