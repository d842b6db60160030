"""Coloured residuals that are a true disturbance, and not a sign that the model is wrong.

Then the evidence under autoregressive noise can be trusted. A simulation's error cannot, since a
model's slow tail matches some of any slow disturbance by chance.
"""

import numpy as np

from uijax.problems.options import Structure
from uijax.problems.selection import signs
from uijax.problems.selection.search import SLOW, Search, evidence
from uijax.results.channels import joined
from uijax.results.fit import Fit

STRONG = 0.4  # the disturbance's deviation over the response's


def is_strong(fit: Fit) -> bool:
    # Where records lie at different levels, their transients take up the difference.
    levels = joined(fit.transient)[:, 0] * (len(fit.data.lengths) > 1)
    response = joined(fit.output)[:, 0] - levels
    return bool(np.nanstd(signs.residuals(fit) + levels) > STRONG * np.std(response))


def is_explained(fit: Fit) -> bool:
    """Whether the noise model leaves nothing to find, and the response is not cut off."""
    if not np.isfinite(evidence(fit)):
        return False
    tests = fit.residual_tests()
    return bool(np.all(tests.white & tests.independent)) and signs.remaining(fit) <= SLOW


def likeliest(search: Search) -> tuple[Structure, Fit] | None:
    """The search's kernel fit or a transfer function, if that explains the record.

    Where a disturbance hides the slow part of a response, a kernel shrinks it away, and a transfer
    function infers it from the fast part.
    """
    if not search.fit.residual_tests().white:  # no order would do, and each costs a compilation
        return None
    search.choose_delay()
    rivals = (search.structure, search.fit), search.best_rational(thorough=True)
    best = max(rivals, key=lambda rival: evidence(rival[1]))
    return best if is_explained(best[1]) else None
