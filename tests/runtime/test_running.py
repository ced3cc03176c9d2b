"""Threads, forks and interrupts."""

import _thread
import io
import multiprocessing
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kinds import every_kind, make, mixed_table, outputs

import hornbeam as hb
from hornbeam.runtime import progress, threads


@every_kind
@pytest.mark.parametrize("two_classes", [False, True])
def test_the_model_is_the_same_for_any_number_of_threads(name, two_classes):
    X, y = mixed_table(16_000)
    y, weights = y > 0 if two_classes else y, np.random.default_rng(0).random(len(y))
    one, several = (make(name, n_jobs=n_jobs).fit(X, y, weights) for n_jobs in (1, 3))
    for ours, theirs in zip(one.model_.ensemble.trees, several.model_.ensemble.trees, strict=True):
        assert (
            ours.nodes.tobytes() + ours.values.tobytes() == theirs.nodes.tobytes() + theirs.values.tobytes()
        )
    assert np.array_equal(outputs(one, X), outputs(several, X))


@every_kind
def test_eight_threads_get_the_results_of_one(name):
    X, y = mixed_table(7_000)
    shared = make(name, n_jobs=2).fit(X, y > 0)
    with ThreadPoolExecutor(8) as pool:
        predicted = list(pool.map(lambda _: outputs(shared, X), range(8)))
        fitted = list(pool.map(lambda _: outputs(make(name, n_jobs=2).fit(X, y > 0), X), range(8)))
    assert all(np.array_equal(result, outputs(shared, X)) for result in predicted + fitted)


def fit_and_predict(name):
    X = np.random.default_rng(0).random((20_000, 4))
    return outputs(make(name, n_jobs=2).fit(X, X[:, 0] > X[:, 1]), X)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "name", ["DecisionTreeClassifier", "RandomForestClassifier", "GradientBoostingClassifier"]
)
def test_a_forked_child_can_fit_with_threads(name):
    expected = fit_and_predict(name)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(fit_and_predict, [name]).get(timeout=120), expected)


@pytest.mark.parametrize(
    "endless",
    [
        hb.DecisionTreeRegressor(n_jobs=2),
        hb.RandomForestRegressor(10**5, max_depth=3, n_jobs=2),
        hb.GradientBoostingRegressor(10**6, n_jobs=2),
        hb.AdaBoostClassifier(n_estimators=10**6, learning_rate=0.01, n_jobs=2),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_ends_a_fit_and_its_threads(endless, monkeypatch):
    X, y = np.arange(300_000)[:, None], np.arange(300_000) % 2  # One tree of this is 300,000 deep.
    y = y if hasattr(endless, "max_depth") and not hasattr(endless, "n_estimators") else y * (X[:, 0] > 1000)
    make(type(endless).__name__).fit(X[:3000], y[:3000])  # Compiling cannot be interrupted cleanly.
    before = threading.active_count()
    timers = []

    def press():
        timers.append(threading.Timer(0.3, _thread.interrupt_main))
        timers[-1].start()

    # Python drops an interrupt that lands in a weak reference's callback, as when a finished thread is freed.
    monkeypatch.setattr(sys, "unraisablehook", lambda lost: lost.exc_type is KeyboardInterrupt and press())
    press()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(X, y)
    for timer in timers:
        timer.join()
    assert threading.active_count() == before
    assert not hasattr(endless, "model_")


def test_a_joblib_worker_uses_only_its_share_of_the_cores(monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [threads.count_threads(n_jobs) for n_jobs in (None, -1, -2, -20, 3)] == [8, 8, 7, 1, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert [threads.count_threads(n_jobs) for n_jobs in (None, 3)] == [2, 3]


@every_kind
def test_far_more_jobs_than_cores_is_no_harm(name):
    X, y = mixed_table(7_000)
    assert threads.count_threads(10**5) <= 4 * os.cpu_count()
    many, one = (make(name, n_jobs=n_jobs).fit(X, y) for n_jobs in (10**5, 1))
    assert np.array_equal(outputs(many, X), outputs(one, X))


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.parametrize(
    "name", ["RandomForestClassifier", "GradientBoostingClassifier", "AdaBoostClassifier"]
)
def test_a_long_fit_shows_progress_only_on_a_terminal(name, terminal, monkeypatch):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda _: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(multiprocessing, "parent_process", lambda: None)
    monkeypatch.setattr(threading, "main_thread", threading.current_thread)
    make(name).fit(*mixed_table(100))
    assert ("1/6" in stream.getvalue()) == terminal


@pytest.mark.parametrize("step", ["start", "join"])
def test_ctrl_c_while_a_thread_starts_or_is_joined_leaves_none_running(step, monkeypatch):
    original, before = getattr(threading.Thread, step), threading.active_count()

    def interrupted(thread):
        monkeypatch.setattr(threading.Thread, step, original)
        if step == "start":
            original(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, step, interrupted)
    dismissed = threading.Event()
    with (
        pytest.raises(KeyboardInterrupt),
        threads.helping(lambda _: (dismissed.wait(), time.sleep(0.05)), 2, dismissed.set),
    ):
        pass
    assert threading.active_count() == before
