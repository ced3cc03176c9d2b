"""Merging rows that have the same bins, as most do in a long table of a few few-valued columns.

No split can part them, so a tree needs only their sums. Those are integers, so the tree is exactly the same.
"""

import math

import numpy as np

from hornbeam.learn.boosting.histogram.bins import Bins, Copies
from hornbeam.runtime.jit import inline, kernel, signed, unsigned
from hornbeam.runtime.row_passes import block_start
from hornbeam.runtime.threads import thread_map

_FEWEST_ROWS = 2000
_MOST_KEPT = 0.8  # Of the rows. With more, merging would cost what it saves.
_MIXER = 0x2545F4914F6CDD1D


def merge_copies(bins: Bins, n_shards: int) -> Bins:
    """Within each shard, so that no two threads add to one row. Unless that pays, the bins stay as they are."""
    n_rows = bins.words.shape[1]
    if n_rows < _FEWEST_ROWS or not _may_have_copies(bins.words):
        return bins
    merged_rows = np.empty(n_rows, np.uint32)
    shards = [
        slice(*(block_start(n_rows, n_shards, shard + end) for end in (0, 1))) for shard in range(n_shards)
    ]

    def find_originals(shard: slice) -> np.ndarray:
        own = merged_rows[shard]
        originals = np.empty(len(own), np.uint32)
        table = np.full(2 << len(own).bit_length(), -1, np.int32)
        return originals[: _number_rows(bins.words, shard.start, table, originals, own)]

    originals = thread_map(find_originals, shards, n_shards)
    starts = np.cumsum([0, *map(len, originals)], dtype=np.int64)
    if starts[-1] > _MOST_KEPT * n_rows:
        return bins
    for shard, start in zip(shards, starts.tolist(), strict=False):
        merged_rows[shard] += start
    return bins._replace(
        words=bins.words.take(np.concatenate(originals), axis=1), copies=Copies(merged_rows, starts)
    )


def _may_have_copies(words: np.ndarray) -> bool:
    """If a fifth of n rows are copies, a sample of 10 sqrt(n) holds some twenty of them with their originals."""
    n_rows = words.shape[1]
    sample = np.random.default_rng(0).choice(n_rows, min(10 * math.isqrt(n_rows), n_rows), replace=False)
    hashes = np.zeros(len(sample), np.int64)
    for group in words:
        hashes = hashes * _MIXER + group[sample]
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] == hashes[:-1])) >= 10


@kernel
def _number_rows(
    words: np.ndarray, start: int, table: np.ndarray, originals: np.ndarray, numbers: np.ndarray
) -> int:
    """Number the rows from `start` on, copies alike, by a hash table. Returns how many are `originals`."""
    n_originals = 0
    for i in range(len(numbers)):
        row = start + i
        hashed = 0
        for group in range(len(words)):
            hashed = (hashed ^ words[group, row]) * _MIXER
            hashed ^= hashed >> 32
        place = hashed * _MIXER >> 32 & len(table) - 1
        while table[place] >= 0 and not _are_alike(words, row, signed(originals[table[place]])):
            place = place + 1 & len(table) - 1
        if table[place] < 0:
            table[place] = n_originals
            originals[n_originals] = row
            n_originals += 1
        numbers[i] = table[place]
    return n_originals


@inline
def _are_alike(words: np.ndarray, row: int, other: int) -> bool:
    differences = 0
    for group in range(len(words)):
        differences |= words[group, unsigned(row)] ^ words[group, unsigned(other)]
    return differences == 0
