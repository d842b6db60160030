"""Noisy measurements of the input: sections 6.6 and 6.7 of the thesis."""

from typing import Any, Unpack

from uijax.model.inputs import Stationary
from uijax.model.noise import Noise
from uijax.model.parameters import log_of, replace
from uijax.model.signals import is_traced
from uijax.problems.general import named
from uijax.problems.identify import identify, read, with_input
from uijax.problems.options import NOISES, Options
from uijax.results.fit import Fit


def errors_in_variables(
    v: Any,
    y: Any,
    noise_ratio: Any = None,
    *,
    input_noise_variance: Any = None,
    input_noise: str | Noise = "gaussian",
    input_order: int = 8,
    order: int | None = None,
    **options: Unpack[Options],
) -> Fit:
    """Identify a system whose input is seen only as `v`, with noise. Both may have gaps.

    Args:
        noise_ratio: The output noise variance over the input noise variance, if known.
        input_noise_variance: If known. With neither, both variances are learned, which the data
            allow only if the system's gain varies enough with frequency.
        input_noise: "gaussian", "laplace", "student", or a noise object.
        input_order: The largest order of the autoregression learned for the input; 0 is white.
        order: Makes the system a transfer function with this many poles.
    """
    if noise_ratio is not None and input_noise_variance is not None:
        raise ValueError("give noise_ratio or input_noise_variance, not both")
    noise = named("input_noise", input_noise, NOISES, Noise)
    if input_noise_variance is not None:
        noise = replace(
            noise, fixed=True, log_variance=log_of("input_noise_variance", input_noise_variance)
        )
    elif noise_ratio is None and not noise.fixed and options.get("method") in ("em", "map"):
        raise ValueError(
            "with free input samples the model is not identifiable; supply noise_ratio"
        )
    data = read(("y", "", "v"), (y, None, v), {**options, "missing": is_traced(y)})
    build = with_input(Stationary(input_order), input_noise=noise, noise_ratio=noise_ratio)
    return identify(build, data, options, order)
