"""The result of every identification."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from uijax.algebra.convolution import convolve
from uijax.inference.beliefs import Beliefs
from uijax.inference.calling import call
from uijax.inference.status import Status
from uijax.model.data import Data
from uijax.model.model import Model
from uijax.model.signals import as_columns
from uijax.results.curve import Curve
from uijax.results.draws import Draws, sample
from uijax.results.normalization import squeezed

SERIES = (
    "input",
    "input_std",
    "output",
    "output_std",
    "transient",
    "drift",
    "weights",
    "input_weights",
)


class Fit(eqx.Module):
    """An identified system, in the units of the data.

    Signals have time first, and a last axis if there are several channels; for several records
    each is a list. Responses are (lags + 1, outputs, inputs), less any axis with one channel.

    Attributes:
        impulse_response: Indexed by the lag.
        input: The signal that enters the linear system, gaps filled in.
        output: The noise-free output at every sample, with `transient`, `drift` and `offset`.
        transient: What the unknown past adds to the output, beyond the predicted past input.
        weights: How much each output sample counted: one for Gaussian noise, near zero for an
            outlier, zero if it is missing or unused.
        input_weights: The same for the input's measurements, if their noise is heavy-tailed.
        noise_variance: For Student's t, the squared scale.
        log_evidence: Where it has no closed form, its variational lower bound.
        history: The method's objective after each iteration.
        past_input: The steady input that `simulate` assumes before its first sample.
        response_factor: (lags + 1, outputs, inputs, rank). With `offset_factor`, `past_factor`
            and the curve's, a factor of the joint posterior covariance.
        model: With the hyperparameters that were learned; not normalized.
        per_output: Where several outputs were fitted one by one, their fits. `model` and the
            factors are then None.
        chosen: The options that were chosen from the data.
    """

    impulse_response: Any
    impulse_response_std: Any
    input: Any
    input_std: Any
    output: Any
    output_std: Any
    transient: Any
    drift: Any
    weights: Any
    input_weights: Any
    noise_variance: Any
    input_noise_variance: Any
    offset: Any
    log_evidence: Any
    iterations: Any
    status: Any
    history: Any
    past_input: Any
    response_factor: Any
    offset_factor: Any
    past_factor: Any
    curve: Curve | None
    first_stage: "Fit | None"
    model: Model
    data: Data
    beliefs: Beliefs | None
    per_output: "tuple[Fit, ...] | None" = None
    sample_time: float | None = eqx.field(static=True, default=None)
    chosen: tuple[str, ...] = eqx.field(static=True, default=())

    @property
    def converged(self) -> Any:
        return self.status == Status.CONVERGED.value

    def simulate(self, u: Any) -> Any:
        """The output from the input alone, offset and nonlinearity included."""
        return call(_simulate, self, as_columns("u", u))

    def nonlinearity(self, x: Any) -> Any:
        """The static function in front of the linear system."""
        return call(_nonlinearity, self.curve, x)

    def sample(self, key: Any = None, draws: int = 1000, **options: Any) -> Draws:
        """Draws from the posterior; see `uijax.sample` for the options."""
        return sample(self.model, self.data, key, draws, beliefs=self.beliefs, **options)


def _nonlinearity(curve: Curve, x: Array) -> Array:
    return curve(jnp.reshape(x * 1.0, (-1, len(curve.gain))))[0].reshape(jnp.shape(x))


def _simulate(fit: Fit, u: Array) -> Array:
    if fit.first_stage is not None:
        u = _simulate(fit.first_stage, u)[:, None]
    signal = u if fit.curve is None else fit.curve(u)[0]
    responses = fit.impulse_response.reshape(fit.response_factor.shape[:-1]).swapaxes(1, 2)
    with_past = jnp.vstack([jnp.tile(fit.past_input, (len(responses) - 1, 1)), signal])
    return squeezed(convolve(with_past, responses) + fit.offset, 1)
