"""Measured signals."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer

from uijax.model.signals import as_records, check_lengths

SIGNALS = ("output", "input", "measured")


class Data(eqx.Module):
    """One or several records of a system, stored as (time, channels) and joined along time.

    Args:
        output: The measured output. A list of arrays is several records.
        input: What is known exactly of the input: itself, what drives it, or its basis.
        measured: A noisy measurement of the signal that enters the system.
        missing: Under `jit`, says that NaN may occur: True, "input" or "output". Otherwise
            it is found from the values.
        names: What to call the three signals in error messages.
    """

    output: Any
    input: Any
    measured: Any
    size: Any  # if not None, the samples from here on are padding
    lengths: tuple[int, ...] = eqx.field(static=True)
    missing_output: bool = eqx.field(static=True)
    missing_input: bool = eqx.field(static=True)

    def __init__(
        self,
        output: Any,
        input: Any = None,
        measured: Any = None,
        *,
        missing: bool | str = False,
        names: tuple[str, str, str] = SIGNALS,
    ) -> None:
        if missing not in (True, False, "input", "output"):
            raise ValueError(f'missing must be True, False, "input" or "output", not {missing!r}')
        given = {n: s for n, s in zip(names, (output, input, measured)) if s is not None}
        if names[0] not in given:
            raise ValueError(f"{names[0]} is None")
        records = {name: as_records(name, signal) for name, signal in given.items()}
        lengths = check_lengths(records)
        tracers = [r for signal in records.values() for r in signal if isinstance(r, Tracer)]
        floats = [r.dtype for r in tracers if jnp.issubdtype(r.dtype, jnp.floating)]
        dtype = jnp.result_type(np.float32, *floats) if floats else float
        xp: Any = jnp if tracers else np
        joined = {n: xp.concatenate(r, dtype=dtype) for n, r in records.items()}

        def has_gaps(name: str, side: str) -> bool:
            return any(
                missing in (True, side) if isinstance(r, Tracer) else np.isnan(r).any()
                for r in records.get(name, [])
            )

        vars(self).update(
            zip(SIGNALS, map(joined.get, names)),
            size=None,
            lengths=lengths,
            missing_output=has_gaps(names[0], "output"),
            missing_input=has_gaps(names[1], "input"),
        )

    @property
    def drive(self) -> Array:
        """The best account of the input that the data hold."""
        if self.input is not None:
            return self.input
        return jnp.full_like(self.output[:, :1], np.nan) if self.measured is None else self.measured

    @property
    def count(self) -> Any:
        """The number of samples."""
        return len(self.output) if self.size is None else self.size

    def valid(self, signal: Array) -> Array:
        """Where a signal is neither missing nor padding."""
        return ~jnp.isnan(signal) & (jnp.arange(len(signal)) < self.count)[:, None]
