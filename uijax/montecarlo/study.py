"""What a Monte Carlo study consists of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from uijax.inference.driver import placeholder
from uijax.inference.status import Status
from uijax.model.parameters import whole_number
from uijax.montecarlo import scores
from uijax.montecarlo.programs import Job
from uijax.montecarlo.record import Record
from uijax.montecarlo.settings import check_names

PRECISIONS = ("float64", "float32")
ONLY_CASE = "all"
LABELS = ("case", "estimator", "run", "status", "seconds")  # the columns that are not scores
IDLE = -1  # as a run's number: a lane with nothing to do


@dataclass(frozen=True)
class Study:
    """Every estimator, on `runs` random records of every case.

    Run `i` depends on the seed and on `i` alone, so all estimators see the same records.

    Attributes:
        cases: A `Scenario` or any JAX function from a PRNG key to a `Record`; or several, by name.
        estimators: By name, an `Estimator` or any JAX function from a record to a `Fit`, an
            impulse response or a dict of scores. A dict of these, by case, may stand for one.
        score: `score(estimate, record)` gives a dict of numbers. With your own, a record and an
            estimate may be anything.
        published: Figures to set beside the summary's, by score, estimator and case.
        source: The config that the study was read from.
    """

    cases: Any
    estimators: Mapping[str, Any]
    runs: int = 100
    seed: int = 0
    precision: str = "float64"
    score: Callable[[Any, Any], Mapping[str, Any]] = scores.score
    title: str = "Monte Carlo study"
    published: Mapping[str, Any] = field(default_factory=dict)
    source: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.cases, Mapping):
            object.__setattr__(self, "cases", {ONLY_CASE: self.cases})
        whole_number("runs", self.runs, 1, 10**9)
        whole_number("seed", self.seed, 0, 2**32 - 1)
        check_names([self.precision], PRECISIONS, "precision")
        for what, table in (("cases", self.cases), ("estimators", self.estimators)):
            if not isinstance(table, Mapping) or not table:
                raise ValueError(f"{what} must map at least one name to a function")
            for name, value in table.items():
                if not (isinstance(name, str) and name.strip() and name.isprintable()):
                    raise ValueError(f"{what}: the name {name!r} must be one line of text")
                by_case = what == "estimators" and isinstance(value, Mapping)
                check_names(value if by_case else (), self.cases, f"case of {name}:")
                if not all(map(callable, value.values() if by_case else [value])):
                    raise TypeError(f"{what}: {name} must be a function, not {value!r}")

    def trials(self) -> dict[tuple[str, str], "Trial"]:
        """By case and estimator."""
        return {
            (case, name): Trial(scenario, estimator, self.score, np.uint32(self.seed))
            for case, scenario in self.cases.items()
            for name, given in self.estimators.items()
            if (estimator := given.get(case) if isinstance(given, Mapping) else given) is not None
        }

    def record(self, run: int, case: str | None = None) -> Any:
        """The record of one run, in NumPy arrays; of the first case unless one is named."""
        case = next(iter(self.cases)) if case is None else case
        check_names([case], self.cases, "case")
        draw = jax.tree_util.Partial(_draw, self.cases[case], np.uint32(self.seed))
        stacked = Job(draw, (np.array([run], np.int32),), self.precision == "float64").run()
        return jax.tree.map(lambda x: x[0] if eqx.is_array(x) else x, stacked)


def _draw(scenario: Callable[[Array], Any], seed: Any, run: Array) -> Any:
    own, other = jax.random.split(jax.random.fold_in(jax.random.key(seed), run))
    record = scenario(own)
    return record._replace(key=other) if isinstance(record, Record) else record


class Trial(eqx.Module):
    """From a run's number to its status and scores."""

    scenario: Callable[[Array], Any]
    estimator: Callable[[Any], Any]
    score: Callable[[Any, Any], Mapping[str, Any]]
    seed: Any

    def __call__(self, run: Array) -> dict[str, Array]:
        # Idle lanes let chunks of any size share one program.
        scored = jax.jit(lambda run: self._scored(run))
        return lax.cond(run == IDLE, lambda run: placeholder(scored, run), scored, run)

    def _scored(self, run: Array) -> dict[str, Array]:
        record = _draw(self.scenario, self.seed, run)
        found = self.score(self.estimator(record), record)
        if not isinstance(found, Mapping) or not found.keys() - {"status"}:
            raise TypeError("scores must be a dict with at least one number")
        for name, value in found.items():
            if not str(name).isidentifier() or (name != "status" and name in LABELS):
                raise ValueError(f"a score cannot be named {name!r}")
            if np.ndim(value) != 0 or jnp.iscomplexobj(value):
                raise ValueError(f"the score {name} must be one real number")
        values = {name: jnp.asarray(value) * 1 for name, value in found.items()}
        status = values.pop("status", Status.CONVERGED.value)
        sound = (status >= Status.NOT_FINITE.value) | jnp.isfinite(sum(values.values()))
        status = jnp.where(sound, status, Status.NOT_FINITE.value).astype(jnp.int32)
        return values | {"status": status}
