"""Many fits in one compiled call."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from uijax.inference.calling import compiler_options, eager_settings, map_lanes


def batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` over the leading axis of its arguments, in one compiled call."""
    compiled = jax.jit(map_lanes(function), compiler_options=compiler_options())

    def batched(*stacked: Any) -> Any:
        with eager_settings():
            return jax.tree.map(np.asarray, compiled(*stacked))

    return batched
