# The CUDA toolkit that the Dockerfile builds with. 13.0 runs on every driver for CUDA 13.
name: tensord-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version 13.0
  - cuda-nvcc-impl
  - cuda-nvrtc-dev
  - libcublas-dev
