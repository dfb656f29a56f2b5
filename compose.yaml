# docker compose up --detach --wait
# docs/deploy.md says how to call it, and deploy/compose.gpu.yaml adds GPUs.
name: tensord

services:
  tensord:
    image: tensord:cpu
    pull_policy: build
    build:
      context: .
      target: cpu
    ports:
      - "${TENSORD_PORT:-50051}:50051"
    volumes:
      - data:/var/lib/tensord
    restart: unless-stopped
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
