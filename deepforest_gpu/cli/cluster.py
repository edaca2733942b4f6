"""The Dask client that --gpus or --scheduler asks for."""

import importlib
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

import typer

from ..engines.cuda.driver import find_driver


def check_choices(gpus: str | None, scheduler: str | None, device: str) -> None:
    if gpus is not None and scheduler is not None:
        raise typer.BadParameter("Give --gpus or --scheduler, not both.")
    if gpus is not None and device not in ("auto", "cuda"):
        raise typer.BadParameter(f"--gpus gives each worker a GPU, so --device {device} is wrong.")


@contextmanager
def connected(gpus: str | None, scheduler: str | None) -> Iterator[Any]:
    """Gives None if neither is given. A cluster that it starts ends with it."""
    if gpus is None and scheduler is None:
        yield None
        return
    with ExitStack() as stack:
        place = scheduler if gpus is None else stack.enter_context(_local_cluster(gpus))
        distributed = _imported("distributed", "dask")
        try:
            # A remote cluster's workers may be out of reach, but our own never are.
            direct = gpus is not None
            client = distributed.Client(place, set_as_default=False, direct_to_workers=direct)
        except (OSError, ValueError, TypeError) as error:
            raise OSError(f"No Dask scheduler answers at {place}: {error}") from None
        yield stack.enter_context(client)


def _local_cluster(gpus: str) -> Any:
    n_gpus = len(find_driver().gpus)
    if gpus != "all" and int(gpus) > n_gpus:
        raise ValueError(f"--gpus is {gpus}, but the driver sees {n_gpus}.")
    return _imported("dask_cuda", "dask-cuda").LocalCUDACluster(
        n_workers=n_gpus if gpus == "all" else int(gpus),
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        silence_logs=logging.ERROR,
    )


def _imported(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ValueError(f"{error}. Install deepforest-gpu with its extra [{extra}].") from None
