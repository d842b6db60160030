"""Linear systems in state-space form, for python-control and SciPy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import block_diag

from uijax.results.channels import by_channel, parts, readable
from uijax.results.outline import outline
from uijax.results.responses import polynomials

if TYPE_CHECKING:
    from uijax.results.fit import Fit


@dataclass(frozen=True, eq=False)
class StateSpace:
    """`x[t + 1] = a x[t] + b u[t]` and `y[t] = c x[t] + d u[t]`.

    Transfer-function objects are avoided: both libraries drop coefficients that are small in
    absolute terms, and python-control cannot simulate one with several channels unaided.
    """

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    d: np.ndarray
    sample_time: float | None

    def to_control(self) -> Any:
        try:
            import control
        except ImportError:
            raise ImportError("to_control needs python-control: pip install control") from None
        return control.ss(self.a, self.b, self.c, self.d, self.sample_time or True)

    def to_scipy(self) -> Any:
        from scipy import signal

        return signal.StateSpace(self.a, self.b, self.c, self.d, dt=self.sample_time or 1.0)

    def delayed(self, samples: int) -> StateSpace:
        """With a shift register in front of each input."""
        states, inputs = self.b.shape
        if samples == 0:
            return self
        a = block_diag(np.eye(samples * inputs, k=-inputs), self.a)
        oldest = slice((samples - 1) * inputs, samples * inputs)
        c = np.pad(self.c, [(0, 0), (len(a) - states, 0)])
        a[len(a) - states :, oldest], c[:, oldest] = self.b, self.d
        return StateSpace(a, np.eye(len(a), inputs), c, 0 * self.d, self.sample_time)


def state_space(fit: Fit, purpose: str) -> StateSpace:
    """The fit's poles if it is a transfer function, and otherwise its whole impulse response."""
    fit = readable(fit, purpose)
    models = [outline(part) for part in parts(fit)]
    if any(model.denominators is None or model.kernel is not None for model in models):
        response = by_channel(fit, fit.impulse_response)
        a, b, c, d = _controllable(response, np.ones(1))
        return StateSpace(a, b, c, d, fit.sample_time)
    numerator, denominator = polynomials(fit)
    blocks, direct = [], numerator[0]
    outputs, inputs = np.eye(direct.shape[0]), np.eye(direct.shape[1])
    for o, i in np.ndindex(direct.shape):
        a, b, c, _ = _controllable(numerator[:, o, i, None, None], denominator[:, o, i])
        blocks.append((a, b * inputs[i], outputs[:, [o]] * c))
    dynamics, entries, exits = zip(*blocks)
    return StateSpace(
        block_diag(*dynamics), np.vstack(entries), np.hstack(exits), direct, fit.sample_time
    )


def _controllable(numerator: np.ndarray, denominator: np.ndarray) -> tuple[np.ndarray, ...]:
    """For a (terms, outputs, inputs) numerator over one denominator."""
    order, (outputs, inputs) = max(len(numerator), len(denominator)) - 1, numerator.shape[1:]
    numerator = np.pad(numerator, [(0, order + 1 - len(numerator)), (0, 0), (0, 0)])
    feedback = np.pad(denominator, (0, order + 1 - len(denominator)))[1:]
    a = np.eye(order * inputs, k=-inputs)
    a[:inputs] = np.kron(-feedback, np.eye(inputs))
    c = numerator[1:] - feedback[:, None, None] * numerator[0]
    return a, np.eye(len(a), inputs), c.swapaxes(0, 1).reshape(outputs, -1), numerator[0]
