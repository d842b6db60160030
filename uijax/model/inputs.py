"""Priors on the signal that enters the linear system.

That signal is a known part, plus features times Gaussian coefficients, plus free samples where
the record does not give it. Each is optional.
"""

from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from uijax.model.kernels import Kernel, White
from uijax.model.parameters import replace, whole_number


class Process(eqx.Module):
    """An autoregression for each channel: the prior of free samples.

    It runs backward in time, which a stationary process may, so that the samples before a
    record are predicted from the record.
    """

    denominator: Array  # (channels, order)
    log_variance: Array  # (channels,)
    active: Array  # (channels, order): which terms of the denominator may be nonzero
    learned: bool = eqx.field(static=True)


class Input(eqx.Module):
    """The base of all input priors. `u` is (time, columns); a fit fills in `process`."""

    process: Process | None = eqx.field(default=None, kw_only=True)
    fixes_scale: ClassVar[bool] = True  # whether the split of gain with the system is known
    is_parametric: ClassVar[bool] = True  # whether the papers' EM takes it for a parameter

    def adapted(self, u: Array, valid: Array) -> Self:
        """Fill in what depends on the record, such as the range of `u`, if not yet done."""
        return self

    @staticmethod
    def channels(u: Array) -> int:
        return u.shape[1]

    def signal(self, u: Array) -> Array | None:
        """The known part, (time, channels)."""
        return None

    def features(self, u: Array) -> Array | None:
        """(time, channels, features)."""
        return None

    def priors(self) -> tuple[Kernel, ...]:
        """The kernels of consecutive groups of features, channel after channel."""
        return ()

    def with_priors(self, priors: tuple[Kernel, ...]) -> Self:
        return self

    def positions(self, features: int) -> tuple[np.ndarray, ...]:
        """Where each kernel of one channel is evaluated."""
        return (np.arange(float(features)),)


class Known(Input):
    """The input is as recorded; in its gaps it is a stationary process.

    The spectrum is learned, as an autoregression of at most `order`, unless `autocovariance`
    (from lag 0) is given. The process's `mean` is the record's unless given.
    """

    mean: Any
    autocovariance: Any
    order: int = eqx.field(static=True)

    def __init__(self, order: int = 8, autocovariance: Any = None, mean: Any = None) -> None:
        self.process, self.order = None, whole_number("order", order, 0, 100)
        if autocovariance is not None and not isinstance(autocovariance, Array):
            autocovariance = np.asarray(autocovariance, float)
            if autocovariance.ndim != 1 or not np.all(
                np.abs(autocovariance[1:]) < autocovariance[0]
            ):
                raise ValueError("autocovariance must be a vector whose largest entry is the first")
        self.autocovariance, self.mean = autocovariance, None if mean is None else 1.0 * mean

    def signal(self, u: Array) -> Array:
        return u


class Stationary(Known):
    """The input is a stationary process, seen only through `Data.measured`."""

    __init__ = Known.__init__


class Unseen(Known):
    """The input is white noise that is never measured. Only several outputs can reveal it."""

    __init__ = Known.__init__
    fixes_scale: ClassVar[bool] = False


class Expansion(Input):
    """An input that is linear in Gaussian coefficients. A subclass defines `features`."""

    kernels: tuple[Kernel, ...]
    fixes_scale: ClassVar[bool] = False

    def adapted(self, u: Array, valid: Array) -> Self:
        groups = len(self.positions(1))
        return replace(
            self, kernels=self.kernels * (groups * self.channels(u) // len(self.kernels))
        )

    def priors(self) -> tuple[Kernel, ...]:
        return self.kernels

    def with_priors(self, priors: tuple[Kernel, ...]) -> Self:
        return replace(self, kernels=priors)


class Subspace(Expansion):
    """The input is a combination of the columns of `Data.input`, each scaled to peak at one."""

    starts: int = eqx.field(static=True)

    def __init__(self, kernel: Kernel | None = None, starts: int = 8) -> None:
        self.process, self.kernels = None, (White() if kernel is None else kernel,)
        self.starts = whole_number("starts", starts, 1, 1000)

    @staticmethod
    def channels(u: Array) -> int:
        return 1

    def features(self, u: Array) -> Array:
        peak = jnp.abs(u).max(0)
        return (u / jnp.where(peak > 0, peak, 1))[:, None]


class Filtered(Input):
    """The input is the output of a first stage: `stage`, a `Model` driven by `Data.input`."""

    stage: Any
    is_parametric: ClassVar[bool] = False

    @staticmethod
    def channels(u: Array) -> int:
        return 1

    def priors(self) -> tuple[Kernel, ...]:
        return self.stage.system_priors()

    def with_priors(self, priors: tuple[Kernel, ...]) -> Self:
        return replace(self, stage=self.stage.with_system_priors(priors))
