"""The options that say where a command's work runs, and how much it prints."""

import importlib
import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, Any

from typer import BadParameter, Option, echo

from ..core import check_memory_limit
from ..engines.cuda.driver import find_driver
from ..engines.selection import check_device
from ..estimators.base import Estimator
from ..estimators.runtime.settings import MAX_THREADS
from .flags import with_flags
from .messages import plain_errors
from .options import checked

check_jobs = checked(
    lambda jobs: 0 < abs(jobs) <= MAX_THREADS,
    f"Give 1 to {MAX_THREADS} threads, or -1 for all cores.",
)
check_gpus = checked(re.compile("all|[1-9][0-9]{0,3}").fullmatch, "Give all, or a number of GPUs.")
check_size = checked(check_memory_limit, "Give a number of bytes, or a size such as 2GB.")


@dataclass(frozen=True)
class RunOptions:
    device: Annotated[
        str,
        Option(
            metavar="<auto|cpu|cuda|cuda:N>",
            callback=checked(check_device, "Give auto, cpu, cuda or cuda:N."),
            help="auto is a GPU if there is one, unless the job is small.",
        ),
    ] = "auto"
    jobs: Annotated[
        int, Option(metavar="N", callback=check_jobs, help="CPU threads. -1 is all cores.")
    ] = -1
    gpus: Annotated[
        str | None,
        Option(metavar="<all|N>", callback=check_gpus, help="Start a local worker on each GPU."),
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster at this address.")
    ] = None
    memory_limit: Annotated[
        str | None, Option(metavar="SIZE", callback=check_size, help="Working memory, such as 2GB.")
    ] = None
    quiet: Annotated[
        bool, Option("--quiet", "-q", help="No progress or report; only warnings and errors.")
    ] = False

    def __post_init__(self) -> None:
        if self.gpus is not None and self.scheduler is not None:
            raise BadParameter("Give --gpus or --scheduler, not both.")
        if self.gpus is not None and self.device not in ("auto", "cuda"):
            raise BadParameter(
                f"--gpus gives each worker a GPU, so --device {self.device} is wrong."
            )

    @contextmanager
    def connected(self) -> Iterator[Any]:
        """Gives a Dask client, or None if none is asked for."""
        with ExitStack() as stack:
            yield self._connect(stack)

    @contextmanager
    def applied_to(self, model: Estimator, client: Any = None) -> Iterator[None]:
        """In this context the model works where the options say, and its messages name flags.

        `client` is one that `connected` has given already.
        """
        with self.connected() if client is None else nullcontext(client) as client:
            model.set_params(device=self.device, n_jobs=self.jobs, memory_limit=self.memory_limit)
            model.set_params(client=client, verbose=False if self.quiet else None)
            folder = str(getattr(model, "checkpoint", ""))
            with plain_errors(reword=lambda message: with_flags(message, folder)):
                yield

    def report(self, *lines: str) -> None:
        if not self.quiet:
            echo("\n".join(lines))

    def _connect(self, stack: ExitStack) -> Any:
        """Returns a Dask client, or None if none is asked for. The stack closes what is started."""
        place = stack.enter_context(_local_cluster(self.gpus)) if self.gpus else self.scheduler
        if place is None:
            return None
        distributed = _imported("distributed", "dask")
        try:
            # A remote cluster's workers may be out of reach, but our own never are.
            client = distributed.Client(
                place, set_as_default=False, direct_to_workers=bool(self.gpus)
            )
        except (OSError, ValueError, TypeError) as error:
            raise OSError(f"No Dask scheduler answers at {place}: {error}") from None
        return stack.enter_context(client)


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
