"""`--scheduler` and `--workers`: the cluster that a command runs on."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from hornbeam.cli.options import gathered
from hornbeam.runtime.extras import import_extra

folder_argument = click.argument("data", type=click.Path(exists=True, allow_dash=True))


@dataclass(frozen=True)
class Cluster:
    scheduler: str | None
    workers: int | None

    def __bool__(self) -> bool:
        return self.scheduler is not None or self.workers is not None

    def files(self, path: str) -> list[Path]:
        """The Parquet files to share out, in order of name; none without a cluster."""
        if self.scheduler is not None and self.workers is not None:
            raise ValueError("Give either --scheduler or --workers, not both.")
        root = Path(path).absolute()  # Workers have another working folder.
        if not self:
            if path != "-" and root.is_dir():
                raise ValueError(f"{path} is a folder, which needs --workers or --scheduler.")
            return []
        inside = (file for file in root.rglob("*.parquet") if file.is_file())
        # As for Spark and Arrow, these names mark what is not data.
        listed = sorted(f for f in inside if not any(part[0] in "._" for part in f.relative_to(root).parts))
        if found := [root] if root.is_file() and root.suffix == ".parquet" else listed:
            return found
        raise ValueError(f"A cluster reads a .parquet file or a folder of them, and {path} is neither.")

    @contextlib.contextmanager
    def connect(self) -> Iterator[Any]:
        """Gives the `Client`, which is also the current one."""
        distributed = import_extra("distributed", "dask", "A cluster")
        with contextlib.ExitStack() as stack:
            address = (
                self.scheduler if self.workers is None else stack.enter_context(local_cluster(self.workers))
            )
            try:
                yield stack.enter_context(distributed.Client(address))
            except distributed.KilledWorker:
                raise ChildProcessError(
                    "Workers died again and again at the same step, as they do when they run out of memory."
                ) from None


def local_cluster(n_workers: int, **settings: Any) -> Any:
    """Worker processes that share this machine's cores and memory, and listen on loopback alone."""
    import dask
    from distributed import LocalCluster

    from hornbeam.runtime.threads import count_threads

    n_threads = settings.pop("threads_per_worker", max(count_threads(None) // n_workers, 1))
    with dask.config.set({"distributed.worker.profile.enabled": False}):  # Only a dashboard would show it.
        return LocalCluster(
            n_workers=n_workers,
            threads_per_worker=n_threads,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # Even without a dashboard, the scheduler answers HTTP.
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,  # Errors reach the command, which tells them once.
            env={"POLARS_MAX_THREADS": str(n_threads)},
            **settings,
        )


cluster_flags = gathered(
    "cluster",
    Cluster,
    {
        "scheduler": {
            "metavar": "ADDRESS",
            "help": "Run on this Dask cluster. DATA is a folder of Parquet files.",
        },
        "workers": {
            "metavar": "N",
            "type": click.IntRange(1),
            "help": "The same, on N worker processes started on this machine.",
        },
    },
)
