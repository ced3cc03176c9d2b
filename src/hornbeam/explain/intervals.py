"""A 95% interval for each segment's rate, and the chance of a gap between two rates if nothing has changed."""

from typing import NamedTuple

import numpy as np
from scipy import special

from hornbeam.model.figures import ratio

_TAIL = 0.025
_FALSE_ALARMS = 0.05
_RARE = 0.005

Interval = tuple[np.ndarray, np.ndarray]


class Shares(NamedTuple):
    """Events among rows."""

    totals: np.ndarray
    sizes: np.ndarray

    def interval(self) -> Interval:
        """Wilson's."""
        z = special.ndtri(1 - _TAIL)
        others = np.maximum(self.sizes - self.totals, 0)
        middle = (self.totals + z**2 / 2) / (self.sizes + z**2)
        reach = z * np.sqrt(ratio(self.totals * others, self.sizes) + z**2 / 4) / (self.sizes + z**2)
        low = np.where((self.totals == 0) & (others > 0), 0.0, middle - reach)
        return low, np.where((others == 0) & (self.totals > 0), 1.0, middle + reach)

    def p_values(self, new: "Shares") -> np.ndarray:
        """Fisher's exact test. For rare events the test of two rates is as good, and far quicker."""
        ones = np.ones(len(self.sizes))
        p_values = Rates(*self, ones).p_values(Rates(*new, ones))
        common = self.totals + new.totals > _RARE * (self.sizes + new.sizes)
        old_events, old_rows, events, rows = np.round([*self, *new])[:, common]
        p_values[common] = 2 * hypergeometric_tail(events, rows, old_events + events, old_rows + rows)
        return p_values


class Rates(NamedTuple):
    """Events in an exposure."""

    totals: np.ndarray
    sizes: np.ndarray
    dispersion: np.ndarray
    """How many times as much as Poisson counts the rows vary; at least 1."""

    def interval(self) -> Interval:
        """Garwood's, for as many independent events as these are worth."""
        events = self.totals / self.dispersion
        exposure = self.sizes / self.dispersion
        low = np.where(events == 0, 0.0, special.gammaincinv(events, _TAIL))
        return ratio(low, exposure), ratio(special.gammaincinv(events + 1, 1 - _TAIL), exposure)

    def p_values(self, new: "Rates") -> np.ndarray:
        """Given all the events, the new ones are binomial."""
        dispersion = np.maximum(self.dispersion, new.dispersion)
        old_events = self.totals / dispersion
        events = new.totals / dispersion
        share = ratio(new.sizes, self.sizes + new.sizes)
        at_least = np.where(events > 0, special.betainc(events, old_events + 1, share), 1)
        at_most = np.where(old_events > 0, special.betainc(old_events, events + 1, 1 - share), 1)
        return 2 * np.minimum(at_least, at_most)


class Means(NamedTuple):
    """Sums of a number over rows."""

    totals: np.ndarray
    sizes: np.ndarray
    variances: np.ndarray
    """The mean squared distance of the rows from their mean."""

    @property
    def squared_errors(self) -> np.ndarray:
        return ratio(self.variances, self.sizes - 1)

    def interval(self) -> Interval:
        """Student's."""
        means = ratio(self.totals, self.sizes)
        reach = special.stdtrit(self.sizes - 1, 1 - _TAIL) * np.sqrt(self.squared_errors)
        return means - reach, means + reach

    def p_values(self, new: "Means") -> np.ndarray:
        """Student's test, with the larger of the two variances, since a few rows can happen to lie close."""
        variances = np.fmax(self.squared_errors * self.sizes, new.squared_errors * new.sizes)
        old_means = ratio(self.totals, self.sizes)
        gaps = np.abs(ratio(new.totals, new.sizes) - old_means)
        errors = np.sqrt(ratio(variances, self.sizes) + ratio(variances, new.sizes))
        rounding = 1e-12 * np.abs(old_means) + np.finfo(float).tiny
        with np.errstate(over="ignore"):
            return 2 * special.stdtr(self.sizes + new.sizes - 2, -gaps / (errors + rounding))


Sample = Shares | Rates | Means


def hypergeometric_tail(
    found: np.ndarray, drawn: np.ndarray, events: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The chance that rows drawn at random hold as many events as were found, or a number further out.

    scipy.stats has this too, but takes half a second to import.
    """
    mean = drawn * events / rows
    n_terms = (10 * np.sqrt(mean) + 20).astype(np.intp)  # Over ten standard deviations: the rest add nothing.
    owners = np.arange(len(found)).repeat(n_terms)
    steps = np.arange(len(owners)) - (n_terms.cumsum() - n_terms)[owners]
    counts = found[owners] + np.where(found < mean, -1, 1)[owners] * steps
    ways = _log_choose(events[owners], counts) + _log_choose((rows - events)[owners], drawn[owners] - counts)
    return np.bincount(owners, np.exp(ways - _log_choose(rows, drawn)[owners]), len(found))


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Minus infinity unless k is from 0 to n."""
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def beyond_chance(p_values: np.ndarray) -> np.ndarray:
    """By Holm's method, so that if nothing has changed, 19 tables in 20 have no mark at all."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    passes = p_values[order] * np.arange(len(order), 0, -1) <= _FALSE_ALARMS
    marked = np.zeros(len(p_values), bool)
    marked[order] = np.logical_and.accumulate(passes)
    return marked
