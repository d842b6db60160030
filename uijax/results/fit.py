"""The result of every identification."""

import os
from typing import TYPE_CHECKING, Any

import equinox as eqx

from uijax.inference.beliefs import Beliefs
from uijax.inference.status import Status
from uijax.model.data import Data
from uijax.model.model import Model
from uijax.model.parameters import whole_number
from uijax.results import comparison, responses, simulation
from uijax.results.curve import Curve
from uijax.results.draws import Draws
from uijax.results.export import state_space
from uijax.results.normalization import squeezed
from uijax.results.reduction import Reduced, reduced
from uijax.results.remarks import remarks
from uijax.results.residuals import ResidualTests, residual_tests
from uijax.results.sampling import sample_fit
from uijax.results.summary import summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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

    @property
    def outliers(self) -> Any:
        """True where the fit set an output sample aside; shaped like `output`."""
        return comparison.outliers(self)

    @property
    def remarks(self) -> list[str]:
        """Sentences on poor excitation, and on a response that does not die out."""
        return remarks(self)

    @property
    def numerator(self) -> Any:
        """With `denominator`, as `scipy.signal.lfilter` takes them; a delay is leading zeros."""
        return squeezed(responses.polynomials(self)[0], 1, 2)

    @property
    def denominator(self) -> Any:
        """It starts with a one, and is only that unless the system is a transfer function."""
        return squeezed(responses.polynomials(self)[1], 1, 2)

    def simulate(self, u: Any, past: Any = None) -> Any:
        """The output from the input alone, offset and nonlinearity included.

        Args:
            u: One record or a list of them. A NaN is filled in from its neighbours.
            past: What came before. If left out, `past_input`. "rest": nothing entered the linear
                system. "steady": the first input, held. A number, or one for each input: that
                input, held. An array: the earlier inputs.
        """
        return simulation.simulate(self, u, past)

    def simulate_std(self, u: Any, past: Any = None, *, noise: bool = False) -> Any:
        """The deviation of `simulate`; with `noise`, that of a new measurement around it."""
        return simulation.simulate_std(self, u, past, noise)

    def predict(self, u: Any, y: Any, steps: int = 1, past: Any = None) -> Any:
        """Each output, from the inputs up to it and the outputs `steps` or more samples before.

        With white noise and no drift, earlier outputs tell nothing and this equals `simulate`.
        """
        return simulation.predict(self, u, y, whole_number("steps", steps, 1, 10**9), past, False)

    def predict_std(self, u: Any, y: Any, steps: int = 1, past: Any = None) -> Any:
        """The deviation of a measurement around `predict`."""
        return simulation.predict(self, u, y, whole_number("steps", steps, 1, 10**9), past, True)

    def score(self, u: Any = None, y: Any = None, past: Any = None) -> Any:
        """The simulation's fit in percent, for each output: 100 is exact, 0 as good as the mean.

        Unless `past` is given, the start is estimated, and its transient earns nothing.
        Without `u` and `y` this is the fit to the data that were fitted, outliers left out.
        """
        return comparison.compare(self, u, y, past, "score").score

    def residual_tests(
        self, u: Any = None, y: Any = None, past: Any = None, *, lags: int | None = None
    ) -> ResidualTests:
        """Whether the residuals are white and uncorrelated with the input; data as for `score`."""
        return residual_tests(self, comparison.compare(self, u, y, past, "residual_tests"), lags)

    def nonlinearity(self, x: Any) -> Any:
        """The static function in front of the linear system; several inputs on the last axis."""
        return simulation.nonlinearity(self, x, False)

    def nonlinearity_std(self, x: Any) -> Any:
        return simulation.nonlinearity(self, x, True)

    def step_response(self) -> Any:
        """Of the linear system, to a unit step at lag 0; shaped like `impulse_response`."""
        return responses.step_response(self, False)

    def step_response_std(self) -> Any:
        return responses.step_response(self, True)

    def frequency_response(self, omega: Any) -> Any:
        """Complex, at radians per sample; with a `sample_time`, at radians per time unit."""
        return responses.frequency_response(self, omega, False)

    def frequency_response_std(self, omega: Any) -> Any:
        """The root mean square distance in the complex plane."""
        return responses.frequency_response(self, omega, True)

    def reduced(self, order: int | None = None) -> Reduced:
        """A low-order linear system; if left out, the least order within the uncertainty."""
        return reduced(self, order)

    def to_control(self) -> Any:
        """The linear system, without offset or nonlinearity, as a `control.StateSpace`."""
        return state_space(self, "to_control").to_control()

    def to_scipy(self) -> Any:
        """The linear system, without offset or nonlinearity, as a `scipy.signal.StateSpace`."""
        return state_space(self, "to_scipy").to_scipy()

    def sample(self, key: Any = None, draws: int = 1000, **options: Any) -> Draws:
        """Draws from the posterior; see `uijax.sample` for the options."""
        return sample_fit(self, key, draws, options)

    def plot(self, u: Any = None, y: Any = None, **options: Any) -> "Figure":
        """The signals and responses with their bands, and held-out `u` and `y` if given.

        The options are `past`, `input_names`, `output_names`, `middle_name` and `time_unit`.
        No display is needed: call the figure's `savefig`.
        """
        from uijax.results.plots import plot

        return plot(self, u, y, **options)

    def save(self, path: str | os.PathLike) -> None:
        """Write a file for `uijax.load`, replacing any that is there."""
        from uijax.results.storage import save  # which builds a Fit, so imports this module

        save(self, path)

    def __repr__(self) -> str:
        return summary(self)
