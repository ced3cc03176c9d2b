"""Keeping blocks on the workers, asking them questions, and making up for a worker that is lost.

A question goes to all workers at once by `Client.run`, which takes a sixth of the time of a task. The shards
change as a fit goes on, so they live outside Dask's store, which may copy or spill what it holds. Dask can
still compute any partition again, and a journal of the changes brings its new shard up to date.
"""

import asyncio
import contextlib
import functools
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import pyarrow
from distributed import Client, get_worker, wait

from hornbeam.dask.blocks import Block
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.target_summary import TargetSummary
from hornbeam.runtime.threads import thread_map

_MOST_LOSSES = 3  # In a row, with no question answered between them.
_SECONDS_TO_RESTART = 10
_BYTES_AT_THE_DRIVER = 2**28
_BYTES_A_WORKER = 2**25


class Call(NamedTuple):
    """One of a shard's methods, with its arguments."""

    method: str
    arguments: tuple[Any, ...] = ()

    def on(self, shard: Any) -> Any:
        return getattr(shard, self.method)(*self.arguments)


def add(first: Any, second: Any) -> Any:
    """Answers add up, and so do plain tuples of them."""
    return tuple(map(add, first, second)) if type(first) is tuple else first + second


class Shards:
    """The driver's side. `encode` makes a partition's blocks, and `make_shard` a shard of some blocks."""

    def __init__(
        self,
        partitions: Partitions,
        summary: TargetSummary,
        encode: Callable[..., list[Block]],
        make_shard: Callable[[list[Block]], Any],
    ) -> None:
        self.journal: list[Call] = []
        """The changes so far. A driver may drop those that no longer matter."""
        self._client = partitions.client
        self._partitions = partitions
        self._sizes = summary.sizes.tolist()
        self._starts = summary.starts
        self._encode = encode
        self._make_shard = make_shard
        self._name = f"{self._client.id} {uuid.uuid4().hex}"
        self._holders: dict[int, str] = {}  # By partition.
        self._n_workers = len(list_workers(self._client))

    def __enter__(self) -> Self:
        clients = self._client.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.clients))
        self._client.run(_release_orphans, clients, on_error="ignore")
        return self

    def __exit__(self, *_: object) -> None:
        if self._client.status == "running":
            self._client.run(_release, self._name, set(), on_error="ignore")

    @property
    def budget(self) -> int:
        """The bytes that one answer of a worker should keep to."""
        return min(_BYTES_A_WORKER, _BYTES_AT_THE_DRIVER // self._n_workers)

    def ask(self, questions: Sequence[Call], changes: Sequence[Call] = ()) -> tuple[Any, ...]:
        """Make the changes, and answer each question over all rows. A question must change nothing."""
        if not self._holders:
            self._place()
        self.journal += changes
        for _ in range(_MOST_LOSSES + 1):
            replies = self._client.run(_serve, self._name, changes, questions, on_error="return")
            answers = []
            expected = Counter(self._holders.values())
            for address, reply in replies.items():
                if isinstance(reply, OSError):  # It could not be reached.
                    continue
                if isinstance(reply, Exception):
                    raise reply
                if reply and reply[0] == expected[address]:
                    answers.append(reply[1])
                    del expected[address]
            if not expected:
                return functools.reduce(add, answers)
            self._holders = {index: own for index, own in self._holders.items() if own not in expected}
            self._client.run(_release, self._name, set(self._holders.values()), on_error="ignore")
            with contextlib.suppress(TimeoutError):  # The others may have no room for its rows.
                self._client.wait_for_workers(self._n_workers, _SECONDS_TO_RESTART)
            self._place()
            changes = ()
        raise ChildProcessError(
            f"Workers were lost {_MOST_LOSSES + 1} times in a row. If their logs say that they ran out of "
            "memory, add workers or raise their memory limit."
        )

    def _place(self) -> None:
        """Encode the partitions that nobody holds, and give each worker rows in proportion to its threads."""
        client = self._client
        sizes = self._sizes
        spans = {i: (start, sizes[i]) for i, start in self._starts.items() if i not in self._holders}
        encoded = dict(zip(spans, self._partitions.submit(self._encode, spans), strict=True))
        wait(list(encoded.values()))
        threads = {address: worker["nthreads"] for address, worker in list_workers(client).items()}
        self._n_workers = len(threads)
        fair = sum(sizes) / sum(threads.values())
        homes = client.who_has(list(encoded.values()))
        loads = dict.fromkeys(threads, 0)
        given = {address: list[int]() for address in threads}
        for index, address in self._holders.items():
            loads[address] = loads.get(address, 0) + sizes[index]
        for index in sorted(spans, key=lambda index: -sizes[index]):
            roomy = [a for a in threads if loads[a] + sizes[index] / 2 < fair * threads[a]]
            near = [address for address in roomy if address in homes.get(encoded[index].key, ())]
            address = min(near or threads, key=lambda address: loads[address] / threads[address])
            loads[address] += sizes[index]
            given[address].append(index)

        adopt = functools.partial(_adopt, self._name, self._make_shard, tuple(self.journal))
        groups = {address: own for address, own in given.items() if own}
        adopted = [
            client.submit(
                adopt, *map(encoded.get, own), workers=[address], allow_other_workers=True, pure=False
            )
            for address, own in groups.items()
        ]
        for own, address in zip(groups.values(), client.gather(adopted), strict=True):
            self._holders |= dict.fromkeys(own, address)


def list_workers(client: Client) -> dict[str, dict[str, Any]]:
    """Waits for the first, as a task would."""
    client.wait_for_workers(1)
    return client.scheduler_info(n_workers=-1)["workers"]


# The workers' side.


class _Holding(NamedTuple):
    n_partitions: int
    shards: list[Any]


_HOLDINGS: dict[tuple[str, str], list[_Holding]] = {}  # By fit and worker: a process may run several.


def _adopt(
    name: str, make_shard: Callable[[list[Block]], Any], journal: Sequence[Call], *partitions: list[Block]
) -> str:
    worker = get_worker()
    pyarrow.default_memory_pool().release_unused()  # What reading the partitions took.
    blocks = sorted((block for own in partitions for block in own), key=lambda block: -len(block.y))
    n_threads = min(worker.state.nthreads, len(blocks))

    def make(thread: int) -> Any:
        shard = make_shard([block.fit_for_kernels() for block in blocks[thread::n_threads]])
        for change in journal:
            change.on(shard)
        return shard

    holding = _Holding(len(partitions), thread_map(make, range(n_threads), n_threads))
    _HOLDINGS.setdefault((name, worker.address), []).append(holding)
    return worker.address


async def _serve(name: str, changes: Sequence[Call], questions: Sequence[Call], dask_worker: Any) -> Any:
    """How many partitions this worker holds, and its answers."""
    if not (holdings := _HOLDINGS.get((name, dask_worker.address))):
        return None

    def answer(shard: Any) -> tuple[Any, ...]:
        for change in changes:
            change.on(shard)
        return tuple(question.on(shard) for question in questions)

    def answer_all() -> Any:
        shards = [shard for holding in holdings for shard in holding.shards]
        answers = thread_map(answer, shards, dask_worker.state.nthreads)
        return sum(holding.n_partitions for holding in holdings), functools.reduce(add, answers)

    return await asyncio.to_thread(answer_all)  # The worker's loop must stay free for its heartbeat.


def _release_orphans(clients: set[str]) -> None:
    """A driver that was killed could not release its own."""
    for name, address in list(_HOLDINGS):
        if name.rpartition(" ")[0] not in clients:
            _HOLDINGS.pop((name, address), None)


def _release(name: str, spared: set[str], dask_worker: Any) -> None:
    if dask_worker.address not in spared:
        _HOLDINGS.pop((name, dask_worker.address), None)
