"""Connects the workers of a fit to each other, through distributed's own ports and encryption."""

import asyncio
import pickle
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from ...core import LostPeerError, Peers
from .cluster import POLL_SECONDS

MAX_INLINE_BYTES = 2**14  # a longer message travels as a frame of its own, which is not copied
MAX_COPIED_BYTES = 2**19  # of an array. For a larger one, a copy takes longer than a receipt


class ConnectedPeers(Peers):
    """`name` tells the fit from any other. `check` raises once the fit has been called off."""

    def __init__(
        self, worker: Any, name: str, addresses: Sequence[str], check: Callable[[], None]
    ) -> None:
        super().__init__(addresses.index(worker.address), len(addresses))
        self._worker, self._name, self._addresses, self._check = worker, name, addresses, check
        self._comms: dict[int, Any] = {}
        self._all_came, self._closed = asyncio.Event(), asyncio.Event()
        worker.handlers[name] = self._accept

    def check(self) -> None:
        self._check()

    def connect(self) -> None:
        """Call it once every peer has made its object, and so is listening."""
        self._wait(self._connect())

    async def _connect(self) -> None:
        from distributed.comm import connect

        for rank in range(self.rank):
            comm = await connect(self._addresses[rank], **self._worker.connection_args)
            self._add(rank, comm)
            await comm.write({"op": self._name, "rank": self.rank, "reply": False})
        if self.size > 1:
            await self._all_came.wait()

    async def _accept(self, comm: Any, rank: int) -> None:
        self._add(rank, comm)
        await self._closed.wait()  # or else the worker would read our messages as requests

    def _add(self, rank: int, comm: Any) -> None:
        self._comms[rank] = comm
        if len(self._comms) == len(self._addresses) - 1:
            self._all_came.set()

    def exchange(self, messages: Sequence[Any]) -> list[Any]:
        self._check()
        if self.size == 1:
            return list(messages)
        distinct = {id(messages[rank]): messages[rank] for rank in self._comms}
        frames = {key: self._frames(message) for key, message in distinct.items()}
        replies = self._wait(self._send({rank: frames[id(messages[rank])] for rank in self._comms}))
        received = {rank: pickle.loads(own[0], buffers=own[1:]) for rank, own in replies.items()}
        return [received.get(rank, messages[rank]) for rank in range(self.size)]

    def _frames(self, message: Any) -> list[Any]:
        """Returns a pickle, followed by the memory of any large arrays that it leaves out."""
        from cloudpickle import dumps  # a user's learner may be of a class in `__main__`

        buffers = []

        def is_copied(buffer: pickle.PickleBuffer) -> bool:
            # Within one process nothing travels, so the peer would share our arrays.
            if buffer.raw().nbytes < MAX_COPIED_BYTES or self._worker.address.startswith("inproc"):
                return True
            buffers.append(buffer.raw())
            return False

        return [dumps(message, protocol=5, buffer_callback=is_copied), *buffers]

    async def _send(self, messages: dict[int, list[Any]]) -> dict[int, list[Any]]:
        replies = await self._swap(messages)
        # An array that was not copied must stay as it is until the peer says that it has come.
        await self._swap({rank: [] for rank in messages if messages[rank][1:] or replies[rank][1:]})
        return replies

    async def _swap(self, messages: dict[int, list[Any]]) -> dict[int, list[Any]]:
        from distributed.protocol import to_serialize

        for rank, frames in messages.items():
            content = [
                to_serialize(memoryview(one)) if len(one) > MAX_INLINE_BYTES else one
                for one in frames
            ]
            await self._comms[rank].write({"content": content}, serializers=["dask"])
        replies = await asyncio.gather(*(self._comms[rank].read() for rank in messages))
        return {rank: list(reply["content"]) for rank, reply in zip(messages, replies, strict=True)}

    def _wait(self, steps: Coroutine[Any, Any, Any]) -> Any:
        """Runs the steps on the worker's event loop, which owns the connections."""
        running = asyncio.run_coroutine_threadsafe(steps, self._worker.loop.asyncio_loop)
        try:
            while not running.done():
                try:
                    running.exception(POLL_SECONDS)
                except TimeoutError:
                    self._check()
            return running.result()
        except OSError as error:
            raise LostPeerError(str(error)) from None
        finally:
            running.cancel()

    def close(self, has_failed: bool) -> None:
        """After a failure it drops what is unsent, so that the others notice at once."""
        self._worker.handlers.pop(self._name, None)
        asyncio.run_coroutine_threadsafe(self._close(has_failed), self._worker.loop.asyncio_loop)

    async def _close(self, has_failed: bool) -> None:
        for comm in self._comms.values():
            comm.abort() if has_failed else await comm.close()
        self._closed.set()
