# docker compose -f compose.yaml -f deploy/compose.gpu.yaml up --detach --wait
# It needs NVIDIA's container toolkit, and a driver for CUDA 13.
services:
  tensord:
    image: tensord:cuda
    build:
      target: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
