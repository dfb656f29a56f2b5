"""Times tensord on a GPU beside PyTorch and CuPy. The `bench` stage of gpu-check runs it."""
