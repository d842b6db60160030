"""Choosing by held-out data, for records on which the evidence cannot be trusted.

Each rival is fitted without the record's end, without its start, and to all of it, and is then
simulated. A kernel fit that is about as good as the best is kept as it is. Otherwise the good ones
are averaged, since a few short stretches cannot rank them reliably.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uijax.inference.calling import eager_settings
from uijax.inference.status import Status
from uijax.model.data import Data
from uijax.problems.options import Structure
from uijax.problems.selection import arx, disturbance, signs
from uijax.problems.selection.average import Member, averaged, from_equation, member_of, simulated
from uijax.problems.selection.folds import EARLY, FOLDS, LATE, Judge, cut, training, within
from uijax.problems.selection.search import COLOURED, KNOTS, SLOW, Search
from uijax.results.channels import joined, split_records
from uijax.results.fit import Fit

AS_GOOD = 1.03  # in error, relative to the best
AS_GOOD_IF_WHITE = 1.2  # residuals that show no fault deserve more trust
COLOURED_LAGS = 300
WILDEST = 4  # the size of a rival's response, relative to the kernel's
SHARPNESS = 3  # a rival's weight falls with this power of its error
LEAST_WEIGHT = 0.07  # relative to the best rival's


class Rival(NamedTuple):
    error: float
    structure: Structure
    fit: Fit


def validated(search: Search, may_average: bool) -> tuple[Structure, Fit]:
    data = search.data
    y = np.where(signs.spikes(signs.residuals(search.fit)), np.nan, data.output[:, 0])
    judge = Judge(data.lengths, y)
    structures = _structures(search) if judge.has_enough else []
    rivals = [rival for s in structures if (rival := _rival(search, judge, s))]
    if not rivals:  # too short a record, or all its excitation at one end
        return unvalidated(search)
    # Coloured residuals make a white model's bands too narrow, so it must win clearly.
    winner = min(rivals, key=lambda r: r.error / AS_GOOD ** (r.structure.noise is COLOURED))
    coloured = next((r for r in rivals if r.structure.noise is COLOURED), None)
    if may_average and coloured and disturbance.is_strong(coloured.fit):
        found = disturbance.likeliest(search.at(coloured.structure, coloured.fit))
        if found is not None:
            return found
    if may_average:
        linear = winner.fit.curve is None
        reference = (coloured if coloured and linear else winner).fit
        w = split_records(joined(reference.input) - reference.past_input, data.lengths)
        members = [
            (r.error, member_of(r.fit, reference.past_input))
            for r in (rivals if linear else [winner])
        ]
        with eager_settings():
            members += _equations(search, judge, winner.fit, w)
        best = min(error for error, _ in members)
        if winner.error > best * _allowance(search, winner):
            weighted = [((best / error) ** SHARPNESS, member) for error, member in members]
            kept = [pair for pair in weighted if pair[0] > LEAST_WEIGHT]
            return winner.structure, averaged(reference, kept, w)
    search = search.at(winner.structure, winner.fit)
    search.choose_delay()
    return search.structure, search.fit


def unvalidated(search: Search) -> tuple[Structure, Fit]:
    """Where nothing can be held out, coloured residuals settle the noise model."""
    if search.is_coloured:
        if search.can_be_coloured and not search.blind:
            coloured = _structures(search)[-1]
            search.consider(-np.inf, noise=COLOURED, lags=coloured.lags, knots=coloured.knots)
        search.choose_delay()
    return search.structure, search.fit


def _allowance(search: Search, winner: Rival) -> float:
    """How far behind the best a kernel fit may be and yet be kept; 0 if it has a plain fault."""
    if signs.remaining(winner.fit) > SLOW:
        return 0
    return (
        AS_GOOD * (winner.structure.noise is COLOURED) if search.is_coloured else AS_GOOD_IF_WHITE
    )


def _structures(search: Search) -> list[Structure]:
    """The search's own, a short one, and one with coloured noise."""
    found, given = search.structure, search.given
    if not search.is_coloured:
        return [found]
    short = found._replace(lags=search.first_lags, knots=given.knots, delay=given.delay or 0)
    white = [found, short] if found.lags > short.lags else [found]
    if not search.can_be_coloured:
        return white
    if found.delay > short.lags / 2:
        return [found, found._replace(noise=COLOURED)]
    room = given.lags is None and short.lags < COLOURED_LAGS <= search.longest
    if room and search.fit.curve is None:
        short = short._replace(lags=COLOURED_LAGS, knots=given.knots or KNOTS)
    return [*white, short._replace(noise=COLOURED)]


def _rival(search: Search, judge: Judge, structure: Structure) -> Rival | None:
    data, at_rest = search.data, structure.initial == "rest"
    try:
        fits = [search.fitted(structure, training(data, f, at_rest)) for f in (EARLY, LATE)]
        fits.append(search.fit if structure is search.structure else search.fitted(structure))
    except ValueError:  # too short a stretch for this model
        return None
    if any(fit.status >= Status.NOT_FINITE for fit in fits):
        return None

    def simulation(fit: Fit) -> np.ndarray:
        w = joined(search.fit.input) if fit.curve is None else fit.nonlinearity(_filled(data))
        return simulated(
            member_of(fit, fit.past_input), split_records(w - fit.past_input, data.lengths)
        )

    return Rival(judge.error([simulation(fit) for fit in fits]), structure, fits[-1])


def _equations(
    search: Search, judge: Judge, kernel_fit: Fit, w: list[np.ndarray]
) -> Iterator[tuple[float, Member]]:
    data, delay, centre = search.data, search.given.delay, float(np.nanmean(judge.output))
    y = split_records(judge.output - centre, data.lengths)
    fitted_early = np.where(within(data.lengths, EARLY.fitted), judge.output - centre, np.nan)
    early = split_records(fitted_early, data.lengths)
    if delay is None:
        delay = arx.likeliest_delay(w, y, [signs.onset(kernel_fit), search.structure.delay])
    response = kernel_fit.impulse_response
    stretches = [(cut(w, fold.fitted), cut(y, fold.fitted)) for fold in FOLDS]
    for order in arx.orders(delay):
        for found in zip(*(arx.equations(*stretch, order) for stretch in stretches)):
            # On a smooth input least squares can cancel huge terms, which any jump sets loose.
            size = np.linalg.norm(found[-1].response(len(response)))
            if size < WILDEST * np.linalg.norm(response):
                *parts, whole = (
                    from_equation(equation, centre, w, known)
                    for equation, known in zip(found, (early, y, y))
                )
                # The whole record's model is simulated as a user would: without its transient.
                outputs = [simulated(part, w) + part.transient for part in parts]
                yield judge.error([*outputs, simulated(whole, w)]), whole


def _filled(data: Data) -> np.ndarray:
    return np.where(np.isnan(data.input), np.nanmean(data.input, axis=0), data.input)
