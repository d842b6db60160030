"""Output-error models: section 6.1 of the thesis."""

from typing import Any, Unpack

from uijax.model.inputs import Known
from uijax.problems.identify import each_output, read, with_input
from uijax.problems.options import Options
from uijax.problems.selection.decision import ANY_ORDER
from uijax.results.fit import Fit


def output_error(u: Any, y: Any, order: int | None = None, **options: Unpack[Options]) -> Fit:
    """A stable transfer function with `order` poles, as many as the data support if left out.

    The search starts from the balanced reduction of the `kernel`'s estimate, near which a weak
    prior holds the poles that the data do not need; `method="em"` has no such prior.
    """
    data = read(("y", "u", ""), (y, u, None), options)
    return each_output(
        with_input(Known()),
        data,
        options,
        ANY_ORDER if order is None else order,
    )
