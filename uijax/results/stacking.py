"""Independent fits of single outputs, joined into one fit of several."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from uijax.inference.status import Status
from uijax.model.parameters import replace
from uijax.results.channels import namespace, padded_to
from uijax.results.fit import Fit

BY_LAG = ("impulse_response", "impulse_response_std")
BY_SAMPLE = ("output", "output_std", "transient", "drift", "weights")
SCALARS = ("noise_variance", "offset")
KEPT_APART = ("model", "beliefs", "curve", "response_factor", "offset_factor", "past_factor")


def stack_outputs(fits: Sequence[Fit]) -> Fit:
    """One fit of all the outputs, which keeps these fits of the same input as `per_output`.

    Responses are padded to the most lags. The evidence is the sum, the status the worst, and
    `input` the first fit's. `model` and the covariance factors are None: each output has its own.
    """
    first, *others = fits
    if not others:
        return first
    if any(fit.data.output.shape != (len(first.data.output), 1) for fit in fits):
        raise ValueError("only fits of one output each, on the same samples, can be stacked")
    xp, width = namespace(fits), max(len(fit.impulse_response) for fit in fits)

    def each(name: str) -> list[Any]:
        return [getattr(fit, name) for fit in fits]

    def side_by_side(*columns: Any) -> Any:
        return xp.stack(columns, axis=1)

    changes: dict[str, Any] = dict.fromkeys(KEPT_APART)
    changes |= {n: side_by_side(*(padded_to(x, width) for x in each(n))) for n in BY_LAG}
    changes |= {n: jax.tree.map(side_by_side, *each(n)) for n in BY_SAMPLE}
    changes |= {n: xp.stack(each(n)) for n in SCALARS}
    status, iterations = (xp.max(xp.asarray(each(n))) for n in ("status", "iterations"))
    if isinstance(first.status, Status) and xp is np:
        status, iterations = Status(int(status)), int(iterations)
    data = replace(
        first.data,
        output=xp.hstack([fit.data.output for fit in fits]),
        missing_output=any(fit.data.missing_output for fit in fits),
    )
    return replace(
        first,
        **changes,
        status=status,
        iterations=iterations,
        log_evidence=sum(each("log_evidence")),
        history=_summed_history(fits, iterations),
        data=data,
        chosen=tuple(dict.fromkeys(name for fit in fits for name in fit.chosen)),
        per_output=tuple(fits),
    )


def _summed_history(fits: Sequence[Fit], iterations: Any) -> Any:
    """A fit that has stopped holds its last value."""
    xp = namespace(fits)
    step = xp.arange(max(len(fit.history) for fit in fits))
    held = (
        xp.append(fit.history, fit.log_evidence)[xp.minimum(step, fit.iterations - 1)]
        for fit in fits
    )
    return xp.where(step < iterations, sum(held), np.nan)
