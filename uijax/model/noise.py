"""Noise models. Heavy tails are scale mixtures: Gaussian given a weight for each sample.

Methods take `squares`, the squared residuals, or their expectations.
"""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln

from uijax.algebra.rational import LARGEST_REFLECTION, to_reflections
from uijax.model.parameters import log_of, replace, whole_number

LOG_TWO_PI = float(np.log(2 * np.pi))
FEWEST_DEGREES = 3.0  # fewer reject outliers no better, and waste the good samples
MOST_DEGREES = 200.0  # beyond this Student's t is Gaussian on any record


class Noise(eqx.Module):
    """Noise of variance `exp(log_variance) / weight`.

    A fit learns the variance, unless it is `fixed`.
    """

    log_variance: Any
    fixed: bool = eqx.field(static=True)
    heavy_tailed: ClassVar[bool] = False

    def __init__(self, variance: Any = 1.0, *, fixed: bool = False) -> None:
        self.log_variance, self.fixed = log_of("variance", variance), fixed

    @property
    def variance(self) -> Array:
        return jnp.exp(self.log_variance)

    def log_density(self, squares: Array) -> Array:
        return -(LOG_TWO_PI + self.log_variance + self._relative(squares)) / 2

    def weights(self, squares: Array) -> Array:
        """The posterior means of the weights."""
        return jnp.ones_like(squares)

    def modal_weights(self, squares: Array) -> Array:
        """The weights at the posterior mode of the variances, as in Bottegal's slides."""
        return jnp.ones_like(squares)

    def draw_weights(self, key: Array, squares: Array) -> Array:
        return jnp.ones_like(squares)

    def _relative(self, squares: Array) -> Array:
        return squares * jnp.exp(-self.log_variance)


class Gaussian(Noise):
    """White Gaussian noise."""

    __init__ = Noise.__init__


class Autoregressive(Noise):
    """Coloured Gaussian noise, `e[t] + sum(a[k] e[t - 1 - k])` being white with `variance`."""

    denominator: Any

    def __init__(self, order: int = 2, variance: Any = 1.0, *, fixed: bool = False) -> None:
        super().__init__(variance, fixed=fixed)
        self.denominator = np.zeros(whole_number("order", order, 1, 50))

    @property
    def innovation_share(self) -> Array:
        """`variance` over the variance of the noise itself."""
        return jnp.prod(1 - to_reflections(self.denominator) ** 2)

    @property
    def is_stable(self) -> Array:
        return jnp.all(jnp.abs(to_reflections(self.denominator)) < LARGEST_REFLECTION)

    def moved(self, step: Array) -> "Autoregressive":
        """With this added to the denominator, halved as often as it takes to stay stable."""
        halved = np.r_[0.5 ** np.arange(12), 0].astype(step.dtype)[:, None] * step
        stable = jax.vmap(lambda d: replace(self, denominator=d).is_stable)
        trials = self.denominator + halved
        return replace(self, denominator=trials[jnp.argmax(stable(trials))])

    @property
    def early_weight(self) -> Array:
        """Outputs with too short a past to be whitened count together as one sample of the
        stationary noise. Left out, they would let the noise pass for any transient."""
        return self.innovation_share / len(self.denominator)


class Laplace(Noise):
    """Laplace noise with this variance."""

    __init__ = Noise.__init__
    heavy_tailed: ClassVar[bool] = True

    def log_density(self, squares: Array) -> Array:
        return -(float(np.log(2)) + self.log_variance) / 2 - 2 / self.weights(squares)

    def weights(self, squares: Array) -> Array:
        return jnp.sqrt(2 / (self._relative(squares) + jnp.finfo(squares.dtype).eps))

    def modal_weights(self, squares: Array) -> Array:
        # The mode fits some samples exactly, and would creep toward infinite weights forever.
        relative = self._relative(squares) + 1e-3
        return (1 + jnp.sqrt(1 + 8 * relative)) / (2 * relative)

    def draw_weights(self, key: Array, squares: Array) -> Array:
        # An inverse Gaussian draw (Michael, Schucany and Haas), written without cancellation.
        first, second = jax.random.split(key)
        mean = self.weights(squares)
        spread = mean * jax.random.normal(first, mean.shape, mean.dtype) ** 2 / 4
        ratio = 1 + spread + jnp.sqrt(spread * (2 + spread))
        low = jax.random.uniform(second, mean.shape, mean.dtype) * (1 + ratio) < ratio
        return jnp.where(low, mean / ratio, mean * ratio)


class Student(Noise):
    """Student's t noise. `variance` is its squared scale, the variance of a typical sample.

    The degrees of freedom are learned, between 3 and 200, unless given.
    """

    raw_degrees: Any
    given_degrees: float | None = eqx.field(static=True)
    heavy_tailed: ClassVar[bool] = True

    def __init__(
        self, degrees: float | None = None, variance: Any = 1.0, *, fixed: bool = False
    ) -> None:
        super().__init__(variance, fixed=fixed)
        if degrees is not None:
            log_of("degrees", degrees)
        self.given_degrees = None if degrees is None else float(degrees)
        self.raw_degrees = np.array(1.2)

    @property
    def degrees(self) -> Array:
        if self.given_degrees is not None:
            return self.given_degrees + 0 * self.raw_degrees
        # Unlike a sigmoid, the sine reaches its ends, where the best value often lies.
        share = jnp.sin(self.raw_degrees) ** 2
        return 1 / (share / FEWEST_DEGREES + (1 - share) / MOST_DEGREES)

    def log_density(self, squares: Array) -> Array:
        nu = self.degrees
        constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - jnp.log(np.pi * nu) / 2
        tail = (nu + 1) / 2 * jnp.log1p(self._relative(squares) / nu)
        return constant - self.log_variance / 2 - tail

    def weights(self, squares: Array) -> Array:
        return (self.degrees + 1) / (self.degrees + self._relative(squares))

    def modal_weights(self, squares: Array) -> Array:
        return (self.degrees + 3) / (self.degrees + self._relative(squares))

    def draw_weights(self, key: Array, squares: Array) -> Array:
        shape = (self.degrees + 1) / 2
        return (
            jax.random.gamma(key, shape, squares.shape, squares.dtype)
            * self.weights(squares)
            / shape
        )
