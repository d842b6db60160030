"""A cascade's options, from a search on each stage alone: a joint fit costs a hundred of those."""

import numpy as np

from uijax.inference.layout import stage_data
from uijax.model.data import Data
from uijax.model.parameters import replace
from uijax.problems.options import Structure
from uijax.problems.selection.search import COLOURED, KNOTS, Builder, Search
from uijax.results.channels import joined

LONGEST = 300


def _searched(linear: Builder, data: Data, given: Structure) -> Search:
    search = Search(linear, data, given, None, LONGEST)
    search.run()
    if search.is_coloured:
        search.choose_delay()
    return search


def first_stage(linear: Builder, data: Data, given: Structure) -> Search:
    """`linear` builds the model of one stage."""
    middle = replace(stage_data(data), missing_output=bool(np.isnan(data.measured).any()))
    return _searched(linear, middle, given._replace(drift=0))


def by_stages(linear: Builder, first: Search | None, data: Data, given: Structure) -> Structure:
    """`first` is the first stage's search, if that has been made on these data."""
    first = first or first_stage(linear, data, given)
    second = _searched(linear, replace(data, input=joined(first.fit.output), measured=None), given)
    one, two = first.structure, second.structure
    lags = max(one.lags, two.lags)
    noise = one.noise if one.noise.heavy_tailed else two.noise
    if second.is_coloured and second.can_be_coloured and not noise.heavy_tailed:
        noise = COLOURED
    knots = given.knots or (KNOTS if given.lags is None and lags > KNOTS else None)
    delay = min(one.delay, two.delay)
    return one._replace(lags=lags, knots=knots, delay=delay, noise=noise, drift=two.drift)
