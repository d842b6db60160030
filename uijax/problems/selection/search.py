"""A greedy search by evidence, which tries only what the last fit gives a reason for."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from uijax.inference.status import Status
from uijax.model.data import Data
from uijax.model.inputs import Known, Subspace, Unseen
from uijax.model.model import Model
from uijax.model.noise import Autoregressive
from uijax.model.systems import MOST_LAGS
from uijax.problems.general import run
from uijax.problems.options import KERNELS, NOISES, Structure
from uijax.problems.selection import signs
from uijax.results.fit import Fit

# Few lengths, so that few programs are compiled. The kernel's decay does the rest.
LENGTHS = (20, 50, 100, 300, 1000, 3000)
LONGEST_WEIGHTED = 300  # where every sweep reads the record
KNOTS = 100
SLOW = 0.2  # of its peak: a response that ends this high is alive at three times the lag
WORTH_IT = 3.0  # the log evidence that a more complex model must gain
HIGHEST_ORDER = 12
COLOURED = Autoregressive(signs.NOISE_ORDER)
Builder = Callable[[Structure], Model]


def usual(given: Structure, blind: bool) -> Structure:
    """The most general choices: where the search begins, and all there is under `jit`."""
    return given.filled(
        delay=int(blind),
        offset=not blind,
        drift=0,
        initial="rest" if blind else "estimate",
        noise=NOISES["gaussian"],
        kernel=KERNELS["tc"],
    )


def is_blind(build: Builder) -> bool:
    return isinstance(build(usual(Structure(lags=1), False)).input, Subspace | Unseen)


def evidence(fit: Fit) -> float:
    """The log evidence, with Schwarz's charge for a transfer function's parameters."""
    if fit.status >= Status.NOT_FINITE:
        return -np.inf
    means = fit.model.system.mean if fit.model.system.is_parametric else ()
    poles = sum(getattr(mean, "order", 0) for mean in means)
    return float(fit.log_evidence - poles * np.log(len(fit.data.output)))


class Search:
    """Holds the best structure so far, and its fit."""

    def __init__(
        self, build: Builder, data: Data, given: Structure, key: Any, longest: int = LENGTHS[-1]
    ) -> None:
        self.build, self.data, self.given, self.key = build, data, given, key
        self.longest = min(longest, int(0.75 * max(data.lengths)))
        self.blind = is_blind(build)
        start = usual(given, self.blind)
        self.is_constant = (
            data.input is not None
            and not self.blind
            and bool(np.all(np.fmin.reduce(data.input) == np.fmax.reduce(data.input)))
        )
        if self.is_constant:  # only a start from rest makes a step of it
            start = start._replace(initial=given.initial or "rest")
        self.structure = start.filled(lags=self._first_length())
        self.first_lags = self.structure.lags
        self.fit = self.fitted(self.structure)

    def fitted(self, structure: Structure, data: Data | None = None, method: Any = None) -> Fit:
        return run(self.build(structure), data or self.data, method, self.key)

    def at(self, structure: Structure, fit: Fit) -> "Search":
        """A search that goes on from there, and leaves this one where it is."""
        other = copy(self)
        other.structure, other.fit = structure, fit
        return other

    def consider(self, gain: float = WORTH_IT, **changes: Any) -> bool:
        """Take these changes, as far as they touch nothing given, if the evidence gains."""
        changes = {k: v for k, v in changes.items() if getattr(self.given, k) is None}
        if all(getattr(self.structure, name) == value for name, value in changes.items()):
            return False
        structure = self.structure._replace(**changes)
        try:
            fit = self.fitted(structure)
        except ValueError:  # past a limit, or parts that do not combine
            return False
        if better := evidence(fit) > evidence(self.fit) + gain:
            self.structure, self.fit = structure, fit
        return better

    def run(self) -> None:
        if self.fit.status >= Status.NOT_FINITE:
            return
        if self.is_constant:
            self.consider(-WORTH_IT, offset=False)
        if self.blind:
            self.consider(offset=True)
            self.consider(initial="estimate")
        shortest = self.structure, self.fit
        self._lengthen()
        errors = signs.residuals(self.fit)
        if self.blind and self.is_coloured and not signs.spikes(errors).any():
            # The evidence misleads, and with no input nothing can be held out: stay simple.
            self.structure, self.fit = shortest
            return
        if self.given.noise is None and not signs.is_exact(self.fit) and signs.has_outliers(errors):
            # Slow swings have heavy tails too, but are a matter of colour.
            swings = self.is_coloured and self.can_be_coloured and not signs.are_spiky(errors)
            lags = min(self.structure.lags, LONGEST_WEIGHTED)
            if not swings and self.consider(noise=NOISES["student"], lags=lags):
                self._lengthen()
        if self.is_coloured:
            self._add_drift()
        if not self.is_coloured:
            self.choose_delay()

    @property
    def is_coloured(self) -> bool:
        return not signs.is_exact(self.fit) and signs.is_coloured(signs.residuals(self.fit))

    @property
    def has_spikes_in_colour(self) -> bool:
        if self.fit.status >= Status.NOT_FINITE or self.blind or not self.can_be_coloured:
            return False
        return self.is_coloured and signs.are_spiky(signs.residuals(self.fit))

    @property
    def is_doubtful(self) -> bool:
        """Whether the residuals may be white only because the model has too much freedom."""
        lags, inputs = self.structure.knots or self.structure.lags, self.data.drive.shape[1]
        too_free = self._is_crowded(lags, inputs) or signs.remaining(self.fit) > SLOW
        return too_free and not (signs.is_exact(self.fit) or self.structure.drift)

    def _is_crowded(self, lags: int, inputs: int) -> bool:
        """With as many unknowns as samples a wrong model fits exactly, and passes every test."""
        return lags * (inputs + 1) > 0.75 * len(self.data.output)

    @property
    def can_be_coloured(self) -> bool:
        model = self.fit.model
        return self.given.noise is None and model.input.process is None and model.outputs == 1

    def choose_delay(self) -> None:
        if self.given.delay is not None or isinstance(self.fit.model.input, Unseen):
            return
        latest = signs.onset(self.fit)
        if not latest:
            self.consider(0.0, delay=0)
        elif not self.consider(0.0, delay=latest):  # the response rises slowly out of the noise
            for delay in sorted({latest - 1, max(latest - 2, 1), 1}, reverse=True):
                if self.consider(0.0, delay=delay):
                    return

    def _add_drift(self) -> None:
        """Only if the residuals then become white."""
        several, before = len(self.data.lengths) > 1, (self.structure, self.fit)
        lags = self.structure.lags if self.structure.initial == "truncate" else self.first_lags
        likely = several or signs.is_slow(signs.residuals(self.fit))
        if self.given.drift is not None or not likely:
            return
        if not self.consider(drift=signs.DRIFT_TERMS, lags=lags, knots=None):
            return
        if several:
            self._lengthen()
        if self.is_coloured or signs.drift_is_a_tail(self.fit):
            self.structure, self.fit = before

    def _first_length(self) -> int:
        size = len(self.data.output)
        least = 2 * self.given.delay if isinstance(self.given.delay, int) else 0
        fitting = [n for n in LENGTHS[:3] if n <= size / 1.5] or [LENGTHS[0]]
        if self.given.initial == "truncate" or not getattr(self.given.kernel, "learned", True):
            shortest = min(self.data.lengths) // (
                3 * self.data.drive.shape[1] if self.given.initial != "truncate" else 3
            )
            fitting = [n for n in fitting if n <= shortest] or [max(1, shortest)]
        return min(max(fitting[-1], least), MOST_LAGS)

    def _lengthen(self) -> None:
        if self.given.lags is not None:
            return
        model = self.fit.model
        simple = isinstance(model.input, Known) and model.input.process is None
        slow = model.input.process is not None or model.noise.heavy_tailed
        longest = min(self.longest, LONGEST_WEIGHTED if slow else 3000 if simple else 1000)
        gain = WORTH_IT
        if model.initial == "truncate":  # evidences of different outputs cannot be compared
            gain, longest = -np.inf, min(longest, min(self.data.lengths) // 3)
        echo = 0 if self.blind or self.is_constant else signs.latest_echo(self.fit, max(longest, 1))
        lengths = [lags for lags in LENGTHS if echo <= lags <= longest]
        for lags in lengths:
            now = self.structure.lags
            smooth = echo <= now and signs.is_smooth(self.fit)
            too_short = smooth and lags == 3 * now and signs.remaining(self.fit) > SLOW
            if lags <= now or (too_short and lags < lengths[-1]):
                continue
            inputs = self.data.drive.shape[1] if not self.blind else 1
            costly = lags * inputs > 300
            sparse = lags > KNOTS and (smooth or costly or self._is_crowded(lags, inputs))
            late = {"delay": int(0.9 * echo)} if echo > now else {}
            # Coloured residuals make any tail look significant.
            alive = signs.tail_matters if self.is_coloured else signs.is_cut_off
            wanted = echo > 0.8 * now or alive(self.fit)
            if not (
                wanted and self.consider(gain, lags=lags, knots=KNOTS if sparse else None, **late)
            ):
                return
            if self.blind and self.is_coloured:
                return

    def rational(self, order: int) -> tuple[Structure, Fit]:
        structure = self.structure._replace(order=order)
        return structure, self.fitted(structure)

    def best_rational(self, thorough: bool) -> tuple[Structure, Fit]:
        """From the least order that the kernel's estimate allows, step while the evidence gains."""
        seen = np.isfinite(self.data.output[:, 0]).sum() // self.data.drive.shape[1]
        highest = int(np.clip(seen // 5, 1, HIGHEST_ORDER))
        order = min(self.fit.reduced().order, highest)
        best = self.rational(order)
        for step in (-1, 1) if thorough else ():
            tried = order + step
            while 1 <= tried <= highest:
                new = self.rational(tried)
                if not evidence(new[1]) > evidence(best[1]):
                    break
                best, tried = new, tried + step
            if tried != order + step:
                break
        return best
