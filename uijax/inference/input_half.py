"""The input's coefficients or parameters, given the system."""

import jax.numpy as jnp
import optax
from jax import Array

from uijax.algebra.convolution import materialized
from uijax.algebra.gaussian import Regression
from uijax.algebra.moments import Moments, second_moment
from uijax.inference.design import Design
from uijax.inference.layout import observed_input, with_signal
from uijax.inference.minimize import damped_newton, descend
from uijax.model.noise import Noise
from uijax.model.parameters import flatten, replace
from uijax.model.parametric import Parametric

FEW_PARAMETERS = 16
OPTAX_STEPS = 40


def with_deviation(design: Design, deviation: Array | None) -> Array:
    """The columns, with the free samples at these values."""
    if deviation is None:
        return design.columns
    return design.columns + jnp.pad(deviation, [(0, 0), (0, len(design.owners) - design.inputs)])


def with_fixed(design: Design, coefficients: Array | None) -> Array:
    """A coefficient for every column, given those of the features."""
    ones = jnp.ones(design.fixed, design.dtype)
    return ones if coefficients is None else jnp.concatenate([ones, coefficients])


def input_signal(design: Design, columns: Array, coefficients: Array) -> Array:
    """(time, inputs, ...), not centred, less `input_shift`."""
    return design.combine(columns + design.level, coefficients)[:, : design.inputs]


def feature_factor(design: Design, factor: Array) -> Array:
    """(time, inputs, rank): a covariance factor of the input, from one of the coefficients."""
    return input_signal(design, design.columns, jnp.pad(factor, [(design.fixed, 0), (0, 0)]))


def regression(
    design: Design,
    moments: Moments,
    second: Array,
    columns: Array,
    measurement_precision: Array | None,
) -> Regression:
    """For the features' coefficients. `second` is divided by the noise variance."""
    full, free = moments.input_gram(second), slice(design.fixed, -1)
    gram, projection = full[free, free], -full[free, : design.fixed].sum(1) - full[free, -1]
    if design.measurements is not None and measurement_precision is not None:
        features = (design.columns + design.level)[:, design.fixed :]
        owner = design.owner[: design.inputs, design.fixed :]
        known = input_signal(design, columns, with_fixed(design, 0 * projection))
        weighted = materialized((features * (measurement_precision @ owner)).T)
        gram += (weighted @ features) * (owner.T @ owner)
        projection += jnp.sum(weighted * ((design.measurements.values - known) @ owner).T, axis=1)
    return Regression(gram, projection, jnp.zeros((), gram.dtype))


def parametric_signal(design: Design, parameters: Array) -> Array:
    prior = design.model.input
    assert isinstance(prior, Parametric)
    functions = flatten(prior.functions)[1](parameters)
    return replace(prior, functions=functions).signal(observed_input(design.data)[0])


def best_parameters(
    design: Design,
    noise: Noise,
    weights: Array | None,
    second: Array,
    deviation: Array | None,
    parameters: Array,
    steps: int,
) -> Array:
    """The M-step of a parametric input. `second` is divided by the noise variance."""
    ones = with_fixed(design, None)

    def signal(parameters: Array) -> Array:
        return parametric_signal(design, parameters).ravel()

    def error(signal: Array) -> Array:
        columns = with_deviation(with_signal(design, signal.reshape(-1, design.inputs)), deviation)
        gram = design.read(columns, noise, weights).system_gram(second_moment(ones))
        return jnp.vdot(gram, second)

    optimizer = getattr(design.model.input, "optimizer", None)
    if not steps or (optimizer is None and len(parameters) <= FEW_PARAMETERS):
        return damped_newton(error, parameters, steps, signal)
    optimizer = optimizer or optax.adam(0.01)
    return descend(optimizer, lambda p: error(signal(p)), parameters, OPTAX_STEPS)
