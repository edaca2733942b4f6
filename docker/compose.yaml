# docker compose --file docker/compose.yaml up
# Then open the address, with its token, that JupyterLab prints.
name: deepforest-gpu

services:
  lab:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: deepforest-gpu
    pull_policy: build
    command: lab
    ports:
      - 127.0.0.1:8888:8888
    volumes:
      - work:/work
      - cache:/home/forest/.cache
    shm_size: 1gb
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  work:
  cache:
