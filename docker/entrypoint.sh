#!/bin/sh
case "${1-}" in
  lab)
    shift
    # All of the container's addresses, or no port could be published. The token stays on.
    exec jupyter lab --ip "${JUPYTER_IP:-0.0.0.0}" --no-browser "$@"
    ;;
  python | bash | dask) exec "$@" ;;
  *) exec deepforest-gpu "$@" ;;
esac
