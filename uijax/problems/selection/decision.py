"""From where the search by evidence ends to the fit that is returned."""

from typing import Any

import numpy as np

from uijax.inference.status import Status
from uijax.model.inputs import Known
from uijax.model.parameters import replace
from uijax.problems.options import Structure
from uijax.problems.selection import disturbance, signs
from uijax.problems.selection.search import COLOURED, WORTH_IT, Search, evidence
from uijax.problems.selection.validation import unvalidated, validated
from uijax.results.channels import as_series, joined
from uijax.results.fit import Fit

ANY_ORDER = object()


def decided(search: Search, order: Any, method: Any) -> Fit:
    search.run()
    if search.has_spikes_in_colour:
        return _without_spikes(search, order, method)
    return _settled(search, order, method)


def _settled(search: Search, order: Any, method: Any) -> Fit:
    given, structure, fit = search.given, search.structure, search.fit
    if fit.status >= Status.NOT_FINITE:
        return fit
    prior = fit.model.input
    simulable = type(prior) is Known or fit.curve is not None
    can_hold_out = simulable and fit.model.outputs == 1 and not search.is_constant
    system_is_open = method is None and all(
        x is None for x in (given.kernel, given.mean, given.lags)
    )
    all_is_open = system_is_open and all(
        x is None for x in (given.noise, given.offset, given.initial, given.drift)
    )
    if order is not None:
        structure, fit = _of_order(search, order)
    elif search.is_coloured:
        if can_hold_out and (given.noise is None or given.lags is None):
            structure, fit = validated(search, all_is_open)
        else:
            structure, fit = unvalidated(search)
    elif can_hold_out and all_is_open and search.is_doubtful:
        structure, fit = validated(search, True)
    elif system_is_open and type(prior) is Known and structure.lags > search.first_lags:
        # Slow and resonant responses are the ones that a kernel describes wastefully.
        rival = search.best_rational(thorough=False)
        structure, fit = (
            rival if evidence(rival[1]) > evidence(fit) + WORTH_IT else (structure, fit)
        )
    return fit if method is None else search.fitted(structure, method=method)


def _of_order(search: Search, order: Any) -> tuple[Structure, Fit]:
    """With coloured noise if that explains the residuals. Spare poles would fit it otherwise."""

    def fitted(search: Search) -> tuple[Structure, Fit]:
        return search.best_rational(thorough=True) if order is ANY_ORDER else search.rational(order)

    if search.is_coloured and search.can_be_coloured and not search.blind:
        coloured = search.at(search.structure, search.fit)
        if coloured.consider(-np.inf, noise=COLOURED):
            coloured.choose_delay()
            if disturbance.is_explained((found := fitted(coloured))[1]):
                return found
    return fitted(search)


def _without_spikes(search: Search, order: Any, method: Any) -> Fit:
    """No noise model is both coloured and heavy-tailed, so lone outliers are fitted as gaps."""
    data, spikes = search.data, signs.spikes(signs.residuals(search.fit))
    output = np.where(spikes[:, None], np.nan, data.output)
    rest = Search(
        search.build, replace(data, output=output, missing_output=True), search.given, search.key
    )
    rest.run()
    fit = _settled(rest, order, method)
    weights = np.where(spikes, np.finfo(float).eps, joined(fit.weights)[:, 0])
    return replace(fit, data=data, weights=as_series(weights, data.lengths))
