"""Merging rows that have the same bins, as most do in a long table of a few few-valued columns.

No split can part them, so a tree needs only their sums. Those are integers, so the tree is exactly the same.
"""

import numpy as np

from hornbeam.data.distinct import Distinct, may_repeat_often, number_all
from hornbeam.learn.boosting.histogram.bins import Bins, Copies
from hornbeam.runtime.row_passes import block_start
from hornbeam.runtime.threads import thread_map

_FEWEST_ROWS = 2000
_MOST_KEPT = 0.8  # Of the rows. With more, merging would cost what it saves.


def merge_copies(bins: Bins, n_shards: int) -> Bins:
    """Within each shard, so that no two threads add to one row. Unless that pays, the bins stay as they are."""
    n_rows = bins.words.shape[1]
    if n_rows < _FEWEST_ROWS or not len(bins.words) or not may_repeat_often(bins.words):
        return bins
    bounds = [block_start(n_rows, n_shards, shard) for shard in range(n_shards + 1)]

    def number(shard: int) -> Distinct:
        return number_all(bins.words[:, bounds[shard] : bounds[shard + 1]])

    shards = thread_map(number, range(n_shards), n_shards)
    starts = np.cumsum([0, *(len(own.firsts) for own in shards)], dtype=np.int64)
    if starts[-1] > _MOST_KEPT * n_rows:
        return bins
    originals = np.concatenate([own.firsts + bounds[shard] for shard, own in enumerate(shards)])
    merged_rows = np.concatenate([own.numbers + int(starts[shard]) for shard, own in enumerate(shards)])
    return bins._replace(words=bins.words.take(originals, axis=1), copies=Copies(merged_rows, starts))
