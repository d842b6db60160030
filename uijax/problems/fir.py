"""Regularized finite impulse responses: section 6.2 of the thesis."""

from typing import Any, Unpack

from uijax.model.inputs import Known
from uijax.problems.identify import each_output, read, remembering, with_input
from uijax.problems.options import Options
from uijax.results.fit import Fit

RECORDED = remembering(with_input(Known()))


def fir(u: Any, y: Any, *, input_autocovariance: Any = None, **options: Unpack[Options]) -> Fit:
    """The impulse response from `u` to `y`, under a kernel prior.

    `kernel="flat"` gives plain least squares. `input_autocovariance`, from lag 0, is the input's
    spectrum if known; it serves for the inputs before the record and in its gaps.
    """
    data = read(("y", "u", ""), (y, u, None), options)
    if input_autocovariance is None:
        return each_output(RECORDED, data, options)
    return each_output(with_input(Known(autocovariance=input_autocovariance)), data, options)
