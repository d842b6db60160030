"""Choosing by held-out data, for records that break the model's assumptions.

Each rival is fitted to the start of the record and simulated on the rest. A kernel fit that is
about as good as the best is kept as it is. Otherwise the good ones are averaged, since one short
stretch cannot rank them reliably.
"""

from typing import Any

import numpy as np

from uijax.inference.status import Status
from uijax.model.data import Data
from uijax.model.parameters import replace
from uijax.problems.general import padded
from uijax.problems.options import Structure
from uijax.problems.selection import arx, signs
from uijax.problems.selection.average import Member, averaged, member_of, simulated
from uijax.problems.selection.search import COLOURED, Search
from uijax.results.channels import joined
from uijax.results.fit import Fit

TRAINING_SHARE = 0.7
AS_GOOD = 1.03  # in held-out error, relative to the best
LONGER = 300
WILDEST = 4  # the size of a rival's response, relative to the kernel's
SHARPNESS = 8  # a rival's weight falls with this power of its held-out error
LONGEST_AVERAGE = 5000


def validated(search: Search, may_average: bool) -> tuple[Structure, Fit]:
    data, white = search.data, search.structure
    held_out = np.concatenate([np.arange(n) >= TRAINING_SHARE * n for n in data.lengths])
    short = white._replace(lags=search.first_lags, knots=search.given.knots)
    rivals = [short] + [white] * (white.lags > short.lags and not search.can_be_coloured)
    if search.can_be_coloured:
        room = search.given.lags is None and short.lags < LONGER <= 0.75 * max(data.lengths)
        longer = [short._replace(lags=LONGER, knots=short.knots or short.lags)] * room
        rivals += [structure._replace(noise=COLOURED) for structure in [short, *longer]]
    u = _split(data, joined(search.fit.input) if search.fit.curve is None else _filled(data))
    y = np.where(signs.spikes(signs.residuals(search.fit)), np.nan, data.output[:, 0])

    def error(output: np.ndarray) -> float:
        missed = (output - y)[held_out & np.isfinite(y)]
        return float(np.nan_to_num(np.linalg.norm(missed), nan=np.inf)) + np.finfo(float).tiny

    def score(fit: Fit) -> float:
        if fit.status >= Status.NOT_FINITE:
            return np.inf
        signals = u if fit.curve is None else [fit.nonlinearity(record) for record in u]
        return error(
            simulated(member_of(fit, fit.past_input), [w - fit.past_input for w in signals])
        )

    if np.sum(held_out & np.isfinite(y)) < 10 or np.sum(~held_out & np.isfinite(y)) < 20:
        return search.structure, search.fit
    errors = np.array([score(search.fitted(s, _training(data, held_out))) for s in rivals])
    # Coloured residuals make a white model's bands too narrow, so it must win clearly.
    handicaps = [AS_GOOD if structure.noise is COLOURED else 1 for structure in rivals]
    refitted: dict[int, Fit] = {}

    def refit(index: int) -> Fit:
        """On the whole record, where it may find another optimum: it is only as good as both."""
        if index not in refitted:
            refitted[index] = search.fitted(rivals[index])
            errors[index] = max(errors[index], score(refitted[index]))
        return refitted[index]

    while (winner := int(np.argmin(errors / handicaps))) not in refitted:
        refit(winner)
    search.structure, search.fit = rivals[winner], refitted[winner]
    if not may_average or search.fit.status >= Status.NOT_FINITE:
        search.choose_delay()
        return search.structure, search.fit

    reference = search.fit
    w = _split(data, joined(reference.input) - reference.past_input)
    centre, given = float(np.nanmean(y)), search.given.delay
    whole, early = (_split(data, x - centre) for x in (y, np.where(held_out, np.nan, y)))
    members: list[tuple[float, Any]] = [
        (errors[winner], member_of(reference, reference.past_input))
    ]
    wildest = WILDEST * np.linalg.norm(reference.impulse_response)
    first = max(signs.onset(reference) - arx.LONGEST_DELAY, 0) if given is None else given
    for poles, taps in arx.orders(first):
        part = arx.least_squares(w, early, poles, taps, first)
        full = part and arx.least_squares(w, whole, poles, taps, first)
        # On a smooth input least squares can cancel huge terms, which any jump then sets loose.
        if part and full and np.linalg.norm(full.response(white.lags)) < wildest:
            response = part.response(min(max(data.lengths), LONGEST_AVERAGE))
            members.append((error(simulated(Member(response, centre + part.level), w)), full))
    best = min(missed for missed, _ in members)
    if errors[winner] <= AS_GOOD * best and rivals[winner] is not short:
        search.choose_delay()
        return search.structure, search.fit
    if reference.curve is None:
        for index in np.flatnonzero(errors < 1.5 * best):
            if index != winner and (fit := refit(int(index))).status < Status.NOT_FINITE:
                members.append((errors[index], member_of(fit, reference.past_input)))
    weights = np.array([(best / missed) ** SHARPNESS for missed, _ in members])
    kept = [(weight, m) for weight, (_, m) in zip(weights, members) if weight > 0.03]
    complete = [
        (weight, m if isinstance(m, Member) else _member(m, centre, w, whole)) for weight, m in kept
    ]
    return search.structure, averaged(reference, complete, w)


def _split(data: Data, signal: np.ndarray) -> list[np.ndarray]:
    return np.split(signal, np.cumsum(data.lengths)[:-1])


def _filled(data: Data) -> np.ndarray:
    return np.where(np.isnan(data.input), np.nanmean(data.input, axis=0), data.input)


def _training(data: Data, held_out: np.ndarray) -> Data:
    """In arrays of the whole record's shape, so that its compiled program serves."""
    if len(data.lengths) == 1:
        return replace(padded(data), size=np.int32(np.sum(~held_out)))
    output = np.where(held_out[:, None], np.nan, data.output)
    return replace(data, output=output, missing_output=True)


def _member(
    equation: arx.Equation, centre: float, w: list[np.ndarray], y: list[np.ndarray]
) -> Member:
    """With the lags that it needs to die out, and each record's transient by least squares."""
    poles = len(equation.denominator) - 1
    settling = np.log(1e-4) / np.log(max(equation.radius, 1e-3)) + len(equation.numerator)
    member = Member(equation.response(int(min(settling, LONGEST_AVERAGE))), equation.level)
    transients = []
    for signal, output in zip(w, y):
        modes = equation._replace(numerator=np.eye(max(poles, 1))).response(
            min(len(output), len(member.response)) - 1
        )
        missed = (output - simulated(member, [signal]))[: len(modes)]
        seen = np.isfinite(missed)
        transient = modes @ np.linalg.lstsq(modes[seen], missed[seen])[0]
        transients.append(np.pad(transient, (0, len(output) - len(modes))))
    return member._replace(level=centre + member.level, transient=np.concatenate(transients))
