"""Fitting on a local Dask cluster of two one-thread workers: memory, time, and what travels."""

import argparse
import contextlib
import pickle
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, wait

import hornbeam as hb
import hornbeam.dask
from hornbeam.cli.cluster import local_cluster

N_COLUMNS, FILE_ROWS = 30, 250_000
COLUMNS = [f"x{position}" for position in range(N_COLUMNS)]


def piece(seed):
    """Two noisy classes, from sums and products of twenty of the columns."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((FILE_ROWS, N_COLUMNS), np.float32)
    signal = X[:, :10] @ np.linspace(1, 0.2, 10) + (X[:, 10:15] * np.abs(X[:, 15:20])).sum(axis=1)
    return pd.DataFrame(X, columns=COLUMNS).assign(
        y=signal + X[:, 0] * X[:, 1] > random.normal(size=FILE_ROWS)
    )


def files(folder, n_rows):
    paths = [Path(folder, f"{seed:03}.parquet") for seed in range(1, n_rows // FILE_ROWS + 1)]
    for seed, path in enumerate(paths, 1):
        if not path.exists():
            piece(seed).to_parquet(path, use_dictionary=False)
    return list(map(str, paths))


@contextlib.contextmanager
def two_workers(memory_limit="auto"):
    with (
        local_cluster(2, threads_per_worker=1, memory_limit=memory_limit) as cluster,
        Client(cluster) as client,
    ):
        yield client


def boosting(n_rounds=100):
    return hb.GradientBoostingClassifier(n_rounds, n_jobs=2, random_state=0)


def on_cluster(estimator, rows, **options):
    return hornbeam.dask.fit(estimator, rows[COLUMNS], rows["y"], **options)


def accuracy(model):
    held_out = piece(0)
    return 100 * model.score(held_out[COLUMNS], held_out["y"])


def memory(folder, n_rows=20_000_000):
    paths, table_bytes = files(folder, n_rows), n_rows * N_COLUMNS * 4
    limit = int(0.49 * table_bytes)
    print(
        f"\n{n_rows:,} x {N_COLUMNS}: {table_bytes / 1e6:,.0f} MB as float32, {limit / 1e6:,.0f} MB a worker"
    )
    for make in boosting, lambda: hb.DecisionTreeClassifier(max_depth=12, max_bins=255):
        with two_workers(limit) as client:
            processes = client.run(lambda: psutil.Process().pid)
            with peak_memory(processes.values()) as peak:
                model = on_cluster(make(), dd.read_parquet(paths))
            restarted = len(processes.keys() - client.nthreads().keys())
        table = pd.read_parquet(paths)
        local = make().fit(table[COLUMNS], table["y"])
        del table
        print(
            f"{type(model).__name__}: a worker's peak {peak[0] / 1e6:,.0f} MB, {restarted} restarted; "
            f"accuracy {accuracy(model):.3f}%, local {accuracy(local):.3f}%"
        )


@contextlib.contextmanager
def peak_memory(ids):
    peak, done, processes = [0], threading.Event(), list(map(psutil.Process, ids))

    def watch():
        while not done.wait(0.02):
            peak[0] = max(peak[0], *(process.memory_info().rss for process in processes))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def speed(folder, n_rows=5_000_000):
    """Each starts from a table in memory, and is warmed up on one file."""
    import xgboost.collective
    import xgboost.dask

    def theirs(n_rounds, rows):
        alike = {
            "max_leaves": 31,
            "max_depth": 0,
            "grow_policy": "lossguide",
            "learning_rate": 0.1,
            "max_bin": 255,
        }
        loopback = xgboost.collective.Config(tracker_host_ip="127.0.0.1")
        model = xgboost.dask.DaskXGBClassifier(n_estimators=n_rounds, coll_cfg=loopback, **alike)
        return model.fit(rows[COLUMNS], rows["y"], verbose=False)

    def measure(name, fit, small, large):
        fit(2, small)
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        start, used = time.perf_counter(), sum(sum(process.cpu_times()[:2]) for process in family)
        fit(100, large)
        used = sum(sum(process.cpu_times()[:2]) for process in family) - used
        print(f"{name}: {time.perf_counter() - start:.1f} s, {used:.1f} s of CPU", flush=True)

    paths = files(folder, n_rows)
    print(f"\nBoosting, 100 rounds of 31 leaves, on {n_rows:,} x {N_COLUMNS}")
    table = pd.read_parquet(paths)
    measure("Local, two threads", lambda n, rows: boosting(n).fit(rows[COLUMNS], rows["y"]), piece(1), table)
    del table
    with two_workers():
        small, large = dd.read_parquet(paths[:2]).persist(), dd.read_parquet(paths).persist()
        wait([small, large])
        measure("hornbeam.dask", lambda n, rows: on_cluster(boosting(n), rows), small, large)
        measure("xgboost.dask", theirs, small, large)


def traffic(folder):
    """The pickled size of each request to a worker and of its reply."""
    models = {
        "Boosting, 31 leaves": lambda: boosting(10),
        "Tree, depth 8": lambda: hb.DecisionTreeClassifier(max_depth=8),
        "Forest, depth 8": lambda: hb.RandomForestClassifier(4, max_depth=8, random_state=0),
    }
    print("\nFor each tree: round trips, and kB to and from a worker")
    with two_workers() as client:
        run, trips = client.run, []

        def counting(*request, **options):
            replies = run(*request, **options)
            trips.append(
                [1, len(pickle.dumps(request)), np.mean([len(pickle.dumps(r)) for r in replies.values()])]
            )
            return replies

        for name, make in models.items():
            for n_rows in 1_000_000, 5_000_000, 20_000_000:
                trips.clear()
                with mock.patch.object(client, "run", counting):
                    model = on_cluster(make(), dd.read_parquet(files(folder, n_rows)), spread_trees=False)
                count, sent, received = np.sum(trips, axis=0) / len(model.model_.ensemble.trees)
                print(
                    f"{name}, {n_rows:,} rows: {count:.1f}, {sent / 1e3:,.0f}, {received / 1e3:,.0f}",
                    flush=True,
                )


PARTS = {"memory": memory, "speed": speed, "traffic": traffic}


def run(parts=PARTS, folder=None):
    with tempfile.TemporaryDirectory() as temporary:
        for part in parts:
            PARTS[part](folder or temporary)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--folder", help="Keep the generated Parquet files here: 2.4 GB at most.")
    run(**vars(parser.parse_args()))
