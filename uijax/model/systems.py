"""The prior on the impulse response: a mean, a kernel, or both."""

from functools import lru_cache
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import brentq

from uijax.algebra.convolution import delayed, pad_end
from uijax.algebra.rational import all_pole, from_reflections
from uijax.model.kernels import TC, Kernel
from uijax.model.parameters import whole_number

MOST_LAGS = 5000
MOST_ORDER = 50


class Rational(eqx.Module):
    """A transfer function with `order` poles, stable by construction.

    The numerator has `order` terms from the first lag on, and one more if that is lag 0.
    """

    numerator: Any
    raw_reflections: Any
    started: bool = eqx.field(static=True)  # if not, a fit starts it from a kernel estimate

    def __init__(self, order: int) -> None:
        order = whole_number("order", order, 1, MOST_ORDER)
        self.numerator, self.raw_reflections = np.zeros(order + 1), np.zeros(order)
        self.started = False

    @property
    def order(self) -> int:
        return self.raw_reflections.shape[-1]

    def polynomials(self, delay: Array) -> tuple[Array, Array]:
        """The numerator from lag `delay` on, and the denominator without its leading one."""
        used = jnp.arange(self.order + 1) < self.order + (delay == 0)
        return self.numerator * used, from_reflections(jnp.tanh(self.raw_reflections))

    def __call__(self, lags: int, delay: Array) -> Array:
        numerator, denominator = self.polynomials(delay)
        return delayed(all_pole(denominator, pad_end(numerator, lags)[: lags + 1]), delay)


class System(eqx.Module):
    """An impulse response over lags 0 to `lags`, zero before `delay`.

    Attributes:
        kernel: The covariance, or None for a purely parametric system. A tuple has one kernel
            for each input.
        mean: None, an array indexed by lag, or a module like `Rational`, called with the lags
            and the delay, whose leaves are learned. A tuple has one for each input.
        start_kernel: The kernel whose estimate starts a `Rational` mean; TC if left out.
        knots: If given, the kernel's part is linear between this many lags, spaced ever more
            widely, so that a slow response costs no more than a short one.
    """

    kernel: Kernel | tuple[Kernel, ...] | None
    mean: Any
    delay: Any
    start_kernel: Kernel | None
    lags: int = eqx.field(static=True)
    knots: int | None = eqx.field(static=True)

    def __init__(
        self,
        lags: int,
        kernel: Kernel | tuple[Kernel, ...] | None = TC(),  # noqa: B008 (modules are immutable)
        *,
        mean: Any = None,
        delay: Any = 1,
        knots: int | None = None,
        start_kernel: Kernel | None = None,
    ) -> None:
        self.lags = whole_number("lags", lags, 1, MOST_LAGS)
        if not isinstance(delay, jnp.ndarray):
            delay = np.asarray(whole_number("delay", delay, 0, self.lags), np.int32)
        self.knots = None if knots is None else whole_number("knots", knots, 3, MOST_LAGS)
        if kernel is None and mean is None:
            raise ValueError("a system needs a kernel, a mean, or both")
        if isinstance(mean, list | np.ndarray | jnp.ndarray):
            mean = mean if isinstance(mean, jnp.ndarray) else np.asarray(mean, float)
            if len(mean) != lags + 1:
                raise ValueError(f"mean must cover lags 0 to {lags}, but has {len(mean)} entries")
        self.kernel, self.mean, self.delay = kernel, mean, delay
        self.start_kernel = start_kernel

    @property
    def is_parametric(self) -> bool:
        return self.mean is not None and not eqx.is_array(self.mean)


@lru_cache(256)
def knot_positions(lags: int, knots: int | None) -> np.ndarray:
    """Whole lags from 0 to `lags`: every one at first, then at geometrically growing steps."""
    if knots is None or knots > lags:
        return np.arange(lags + 1.0)

    def positions(growth: float) -> np.ndarray:
        steps = np.exp(growth * np.linspace(0, 1, knots - 1) ** 2)
        return np.concatenate([[0], np.cumsum(steps)])

    return np.floor(positions(brentq(lambda g: positions(g)[-1] - lags, 0, 20)) + 1e-6)


def lag_frame(kernel: Kernel, positions: np.ndarray, dtype: Any) -> Array:
    """The matrix that maps a kernel's coordinates to a response at every lag."""
    frame, lags = kernel.frame(len(positions), dtype), np.arange(positions[-1] + 1)
    if len(lags) == len(positions):
        return frame
    index = np.interp(lags, positions, np.arange(len(positions)))
    share = jnp.asarray(index % 1, dtype)[:, None]
    return (1 - share) * frame[index.astype(int)] + share * frame[np.ceil(index).astype(int)]
