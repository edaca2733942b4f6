"""Starts the command. It is installed outside the package, whose imports take a second."""

import os
import signal


def _leave(*_: object) -> None:
    os.write(2, b"Interrupted.\n")
    os._exit(130)


def main() -> None:
    # An exception would be lost, or renamed, inside a compiled module's import.
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, _leave if usual is signal.default_int_handler else usual)
    from deepforest_gpu.cli import app

    signal.signal(signal.SIGINT, usual)
    app()
