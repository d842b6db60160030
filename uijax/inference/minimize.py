"""The inner minimizations of M-steps. Neither ever returns a worse point than its start."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from uijax.inference.driver import choose, iterate, verdict

Cost = Callable[[Array], Array]
NEGLIGIBLE = 1e-5  # costs are deviances


def damped_newton(cost: Cost, start: Array, steps: int, through: Cost = lambda x: x) -> Array:
    """Levenberg-Marquardt on `cost(through(x))`, ignoring the curvature of `through`.

    With no `steps` it takes one plain step, which unlike the loop can be differentiated.
    """

    def local(x: Array) -> tuple[Array, Array, Array]:
        jacobian, inner = jax.jacfwd(lambda x: (through(x),) * 2, has_aux=True)(x)
        (value, slope), curvature = jax.linearize(jax.value_and_grad(cost), inner)
        return value, slope @ jacobian, jax.vmap(curvature)(jacobian.T)[1] @ jacobian

    def move(gradient: Array, hessian: Array, damping: Array | float) -> Array:
        sizes = jnp.sqrt(jnp.abs(jnp.diag(hessian)))
        sizes = jnp.where(sizes > 0, sizes, 1)
        damped = hessian / sizes / sizes[:, None] + damping * jnp.eye(len(sizes), dtype=sizes.dtype)
        return -jnp.linalg.solve(damped, gradient / sizes) / sizes

    least = 100 * float(jnp.finfo(start.dtype).eps)
    if not steps:
        _, gradient, hessian = local(start)
        return start + move(gradient, lax.stop_gradient(hessian), least**0.5)

    def step(state: tuple) -> tuple[tuple, Array, Array]:
        trial, best, damping = state
        new = (trial, *local(trial))
        better = new[1] < best[1]
        x, value, gradient, hessian = best = choose(better, new, best)
        damping = jnp.where(better, jnp.maximum(damping / 5, least), damping * 6)
        change = move(gradient, hessian, damping)
        status = verdict(jnp.isfinite(value), jnp.abs(gradient @ change) < NEGLIGIBLE)
        return (x + change, best, damping), value, status

    none = (start, jnp.array(jnp.inf, start.dtype), 0 * start, jnp.diag(0 * start))
    first = (start, none, jnp.array(1e-2, start.dtype))
    return iterate(step, first, steps, start.dtype).state[1][0]


def optax_step(
    optimizer: Any, cost: Cost, x: Array, state: Any, value: Array, gradient: Array
) -> Any:
    """One update, with the extra arguments that line searches ask for."""
    updates, state = optax.with_extra_args_support(optimizer).update(
        gradient, state, x, value=value, grad=gradient, value_fn=cost
    )
    return x + updates.astype(x.dtype), state


def descend(optimizer: Any, cost: Cost, start: Array, steps: int) -> Array:
    """The best point that an optax optimizer visits.

    Its updates shrink a thousandfold on the way. At a fixed rate it would hover around the
    minimum, and EM would stop once it was that close.
    """

    def step(carry: tuple, share: Array) -> tuple[tuple, None]:
        x, state, best = carry
        value, gradient = jax.value_and_grad(cost)(x)
        best = choose(value < best[1], (x, value), best)
        moved, state = optax_step(optimizer, cost, x, state, value, gradient)
        return (x + share * (moved - x), state, best), None

    first = start, optimizer.init(start), (start, jnp.array(jnp.inf, start.dtype))
    shares = 1e-3 ** jnp.linspace(0, 1, steps, dtype=start.dtype) ** 2
    return lax.scan(step, first, shares)[0][2][0]
