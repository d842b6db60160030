"""Two linear systems in series: section 6.4 of the thesis."""

from functools import partial
from typing import Any, Unpack

import jax.numpy as jnp
import numpy as np

from uijax.inference.calling import is_tracing
from uijax.model.data import Data
from uijax.model.inputs import Filtered, Known
from uijax.model.model import Model
from uijax.model.noise import Autoregressive, Gaussian, Noise
from uijax.model.parameters import replace
from uijax.model.signals import is_traced
from uijax.problems.fir import RECORDED, fir
from uijax.problems.general import named
from uijax.problems.identify import identify, read, with_input
from uijax.problems.options import NOISES, Options, Structure, parse
from uijax.problems.selection.disturbance import is_strong
from uijax.problems.selection.stages import by_stages, first_stage
from uijax.results.fit import Fit


def cascade(
    u: Any, v: Any, y: Any, *, input_noise: str | Noise | None = None, **options: Unpack[Options]
) -> Fit:
    """Identify both stages of `u -> w -> y` jointly, from a noisy measurement `v` of `w`.

    The result is the second stage, and its `first_stage` the first; the options apply to both.
    `input_noise` is the noise on `v`, of the output noise's kind if left out.
    `method="two-stage"` fits the first stage alone, then the second to its output. That is
    also the default if the noise on `v` is strong and coloured: the joint model takes it as white.
    """
    data = read(("y", "u", "v"), (y, u, v), options)
    if data.measured.shape[1] > 1:
        raise ValueError(f"v must be one signal, but has {data.measured.shape[1]} columns")
    noise = None if input_noise is None else named("input_noise", input_noise, NOISES, Noise)
    two_stage, search, given = options.get("method") == "two-stage", None, parse(options)
    is_open = all(x is None for x in (noise, given.noise, options.get("method")))
    if is_open and not is_tracing(data, given):
        search = first_stage(RECORDED, data, given)
        two_stage = search.is_coloured and is_strong(search.fit)
    gaps = data.missing_input
    if two_stage or gaps:
        alone: Any = {**options, "method": None}
        if gaps and isinstance(options.get("noise"), Autoregressive):
            alone["noise"] = None
        first = fir(u, v, **alone | ({"noise": noise} if noise else {}))
        if two_stage:
            second = fir(
                first.output,
                y,
                **alone | {"missing": options.get("missing") in (True, "output") and "output"},
            )
            return replace(
                second,
                first_stage=first,
                input_std=first.output_std,
                input_noise_variance=first.noise_variance,
            )
        data, search = _with_input(data, first.input), None

    def build(s: Structure) -> Model:
        stage = with_input(Known())(s._replace(noise=Gaussian(), drift=0))
        same = s.noise if s.noise.heavy_tailed else Gaussian()
        return with_input(Filtered(stage), input_noise=noise or replace(same, fixed=False))(s)

    fit = identify(build, data, options, choose=partial(by_stages, RECORDED, search))
    if not gaps:
        return fit
    return replace(fit, first_stage=replace(fit.first_stage, input_std=first.input_std))


def _with_input(data: Data, filled: Any) -> Data:
    """The first stage's own fit, which integrates them out, supplies the missing inputs."""
    records = filled if isinstance(filled, list) else [filled]
    joined = (jnp if is_traced(records) else np).concatenate(records)
    return replace(data, input=joined.reshape(data.input.shape), missing_input=False)
