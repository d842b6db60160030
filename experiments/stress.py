"""Seeded hard cases for every problem.

python -m experiments.stress [--cases N] [--first SEED] [--structures NAME ...]

A case passes if it ends in sensible finite numbers, in a deliberate ValueError, or in a status
other than convergence with its warning. A seed alone fixes a case: `draw(seed).fit()` repeats it.
"""

import argparse
import dis
import itertools
import os
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import signal

import uijax

LAGS = 24
LEVELS = 4  # of a blind problem's input
LONGEST = 256  # eager calls pad to this, so that a structure compiles once
PATIENCE = 120  # seconds for one case, its compilation included
PLAIN = {"lags": LAGS, "offset": False, "initial": "rest", "noise": "gaussian", "kernel": "tc"}
PASSES = ("converged", "not converged", "refused")
ESTIMATES = ("impulse_response", "input", "output", "noise_variance", "offset", "log_evidence")
BANDS = ("impulse_response_std", "input_std", "output_std")


class Structure(NamedTuple):
    problem: str
    options: dict[str, Any]
    gaps: tuple[str, ...] = ()  # the signals that have them
    knows_ratio: bool = False


STRUCTURES = {
    "fir": Structure("fir", {}),
    "fir-dc-offset": Structure("fir", {"kernel": "dc", "offset": True, "initial": "estimate"}),
    "fir-student": Structure("fir", {"noise": "student"}, ("y",)),
    "fir-coloured": Structure("fir", {"noise": "autoregressive", "offset": True}),
    "fir-gaps": Structure("fir", {}, ("u", "y")),
    "output-error": Structure("output_error", {"order": 2, "kernel": None}),
    "hammerstein": Structure("hammerstein", {"offset": True}),
    "polynomial": Structure(
        "hammerstein", {"nonlinearity": uijax.Polynomial(3), "noise": "laplace"}, ("y",)
    ),
    "saturation": Structure("hammerstein", {"nonlinearity": uijax.Saturation()}),
    "cascade": Structure("cascade", {}),
    "blind": Structure("blind", {}),
    "noisy-input": Structure("errors_in_variables", {}, knows_ratio=True),
    "noisy-input-gaps": Structure("errors_in_variables", {}, ("v", "y")),
}
SIGNALS = {
    "cascade": ("u", "v", "y"),
    "blind": ("y", "basis"),
    "errors_in_variables": ("v", "y"),
}


def excitation(rng: Generator, kind: str, size: int) -> np.ndarray:
    time, white = np.arange(size), rng.standard_normal(size)
    return {
        "white": white,
        "binary": np.sign(white),
        "switch": (white[time // 8] > 0).astype(float),
        "constant": np.ones(size),
        "step": (time >= size // 3).astype(float),
        "impulse": (time == 0).astype(float),
        "sinusoid": np.sin(rng.uniform(0.02, 3) * time + white[0]),
        "narrow": signal.sosfilt(signal.butter(6, 0.05, output="sos"), white) * 4,
    }[kind]


EXCITATIONS = ("white", "binary", "switch", "constant", "step", "impulse", "sinusoid", "narrow")
NOISE_LEVELS = {"none": 0.0, "tiny": 1e-8, "low": 0.03, "usual": 0.3, "high": 3.0, "no signal": 1.0}


@dataclass
class Case:
    """`arguments` and `options` are the call; `response` and `clean` are the truth."""

    seed: int
    structure: str
    samples: int
    excitation: str
    noise: str
    lost: float
    units: tuple[float, float]  # of the input and of the output
    delay: int
    arguments: dict[str, np.ndarray] = field(repr=False)
    options: dict[str, Any] = field(repr=False)
    response: np.ndarray = field(repr=False)
    clean: np.ndarray = field(repr=False)

    def fit(self) -> uijax.Fit:
        problem = getattr(uijax, STRUCTURES[self.structure].problem)
        return problem(**self.arguments, **self.options)

    @property
    def is_well_excited(self) -> bool:
        seen = min(np.isfinite(x).reshape(len(x), -1)[:, 0].sum() for x in self.arguments.values())
        return self.excitation in ("white", "binary") and seen >= 5 * LAGS


def random_response(rng: Generator, delay: int) -> np.ndarray:
    """Two poles, fast enough to have died out by the last lag."""
    pole = rng.uniform(0.1, 0.7) * np.exp(1j * rng.uniform(0, np.pi))
    numerator = np.r_[np.zeros(delay), 1, rng.uniform(-0.9, 0.9)]
    denominator = np.poly([pole, pole.conjugate()]).real
    return signal.lfilter(numerator, denominator, signal.unit_impulse(LAGS + 1))


def system_input(rng: Generator, name: str, u: np.ndarray, delay: int) -> tuple[np.ndarray, Any]:
    """What enters the linear system, and the basis in which a blind problem seeks it."""
    problem, size = STRUCTURES[name].problem, len(u)
    if problem == "blind":
        basis = np.eye(LEVELS)[np.arange(size) * LEVELS // size] * u[:, None]
        return basis @ rng.standard_normal(LEVELS), basis
    if problem == "cascade":
        return signal.lfilter(random_response(rng, delay), 1, u), None
    if name == "saturation":
        return np.clip(u, -0.8, 0.8), None
    return (u + 0.5 * u**2 - 0.1 * u**3 if problem == "hammerstein" else u), None


def with_gaps(rng: Generator, x: np.ndarray, fraction: float) -> np.ndarray:
    """At least one sample is lost; they are scattered, or one run."""
    count = max(1, round(fraction * len(x)))
    run = np.roll(np.arange(len(x)), rng.integers(len(x)))
    lost = (run if rng.random() < 0.3 else rng.permutation(run))[:count]
    return np.where(np.isin(np.arange(len(x)), lost), np.nan, x)


def structure_of(seed: int) -> str:
    return list(STRUCTURES)[seed % len(STRUCTURES)]


def draw(seed: int) -> Case:
    rng, name = np.random.default_rng(seed), structure_of(seed)
    structure = STRUCTURES[name]
    shortest, longest = [(2, 8), (9, LAGS), (LAGS, 120), (150, LONGEST)][min(rng.integers(6), 3)]
    size, delay = int(rng.integers(shortest, longest + 1)), int(rng.integers(3))
    kind = str(rng.choice([*EXCITATIONS, "white", "white"]))
    noise = str(rng.choice(list(NOISE_LEVELS)))
    lost = float(rng.choice([0.02, 0.3, 0.8, 0.97])) if structure.gaps else 0.0
    into, out = (10.0 ** int(rng.choice([0, 0, 0, -9, 9, -30, 30])) for _ in range(2))

    u, response = excitation(rng, kind, size), random_response(rng, delay) * (noise != "no signal")
    w, basis = system_input(rng, name, u, delay)
    options = PLAIN | structure.options | {"delay": delay}
    clean = signal.lfilter(response, 1, w) + options["offset"] * rng.choice([0, 3, 1e4])
    errors = NOISE_LEVELS[noise] * rng.standard_normal((2, size))
    signals = {"u": into * u, "v": into * (w + errors[0]), "y": out * (clean + errors[1])}
    signals |= {gappy: with_gaps(rng, signals[gappy], lost) for gappy in structure.gaps}
    signals["basis"] = None if basis is None else into * basis
    arguments = {key: signals[key] for key in SIGNALS.get(structure.problem, ("u", "y"))}
    if structure.knows_ratio:
        options["noise_ratio"] = (out / into) ** 2
    facts = (seed, name, size, kind, noise, lost, (into, out), delay)
    return Case(*facts, arguments, options, response * out / into, clean * out)


def rms(x: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(np.square(x))))


def malformed(fit: uijax.Fit) -> Iterator[tuple[str, str]]:
    """Faults that no status excuses."""
    for name in ESTIMATES + BANDS:
        if not np.isfinite(getattr(fit, name)).all():
            yield "not finite", name
    for name in BANDS:
        if np.any(getattr(fit, name) < 0):
            yield "negative band", name
    for name in ("noise_variance", "input_noise_variance"):
        if (variance := getattr(fit, name)) is not None and not np.all(variance >= 0):
            yield "variance not positive", f"{name} is {variance}"
    if fit.noise_variance == 0:
        yield "variance not positive", "noise_variance is zero"


def nonsense(case: Case, fit: uijax.Fit) -> Iterator[tuple[str, str]]:
    """Faults of a fit that claims to have converged."""
    y, structure = case.arguments["y"], STRUCTURES[case.structure]
    level = np.nanmean(y) if case.options["offset"] else 0.0
    spread, signal_size = rms(y - level), rms(case.clean - level)
    if (ratio := rms(fit.output - y) / spread) > 2:
        yield "worse than no model", f"the residual is {ratio:.3g} times the output"
    if (ratio := fit.noise_variance / spread**2) > 25:
        yield "noise exceeds the output", f"its variance is {ratio:.3g} times the output's"
    beyond_bands = np.maximum(abs(fit.output - case.clean) - 5 * fit.output_std, 0)
    if (ratio := rms(beyond_bands) / max(spread, signal_size)) > 5:
        yield "confidently wrong", f"the output is outside its bands by {ratio:.3g} times its size"
    if not case.is_well_excited:
        return
    if case.noise == "no signal":
        if "u" in case.arguments and (ratio := rms(fit.output - case.clean) / spread) > 0.7:
            yield "noise fitted as signal", f"the fitted output is {ratio:.2f} of the noise"
    elif NOISE_LEVELS[case.noise] <= 0.03:
        # An output is unknowable where it is lost together with its input, if the band says so.
        unknowable = np.isnan(y) & (len(structure.gaps) > 1)
        missed = np.where(unknowable, beyond_bands, fit.output - case.clean)
        if (ratio := rms(missed) / signal_size) > 0.3:
            yield "clear signal missed", f"the output's relative error is {ratio:.3g}"
        is_linear = structure.problem in ("fir", "output_error", "errors_in_variables")
        allowed = (
            0.01 if NOISE_LEVELS[case.noise] < 1e-6 and structure.gaps in ((), ("y",)) else 0.3
        )
        error = rms(fit.impulse_response - case.response) / rms(case.response)
        if is_linear and error > allowed:
            yield "response not recovered", f"its relative error is {error:.3g}"


def judge_error(case: Case, error: Exception) -> tuple[str, str]:
    trace: Any = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    frame = trace.tb_frame
    deliberate = (
        type(error) is ValueError
        and frame.f_globals["__name__"].startswith("uijax")
        and dis.opname[frame.f_code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
    )
    if not deliberate:
        return "crashed", f"{error!r} in {frame.f_globals['__name__']}"
    if str(error) == uijax.Status.NOT_FINITE.message:
        return "not finite", str(error)
    if case.is_well_excited and str(error) != uijax.Status.UNKNOWN_NOISE_SPLIT.message:
        return "sound data refused", str(error)
    return "refused", str(error)


def judge(case: Case) -> tuple[str, str]:
    """The outcome, which is one of `PASSES` or a kind of failure, and its details."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = case.fit()
        except Exception as error:
            return judge_error(case, error)
    for fault in malformed(fit):
        return fault
    for warning in caught:
        if issubclass(warning.category, RuntimeWarning):
            return "stray warning", str(warning.message)
    warned = any(warning.category is uijax.ConvergenceWarning for warning in caught)
    if warned == bool(fit.converged):
        return "warning and status disagree", fit.status.name
    if warned:
        return "not converged", fit.status.name
    return next(nonsense(case, fit), ("converged", ""))


def seeds(count: int, first: int = 0, structures: Sequence[str] = ()) -> Iterator[int]:
    wanted = (s for s in itertools.count(first) if structure_of(s) in (structures or STRUCTURES))
    return itertools.islice(wanted, count)


def outcomes(chosen: Iterable[int]) -> Iterator[tuple[Case, str, str]]:
    """A compiled loop cannot be interrupted, so a case that hangs is the last."""
    worker = ThreadPoolExecutor(1)
    for case in map(draw, chosen):
        try:
            yield case, *worker.submit(judge, case).result(PATIENCE)
        except TimeoutError:
            yield case, "hung", f"no result in {PATIENCE} s"
            return
    worker.shutdown()


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--structures", nargs="+", choices=STRUCTURES, default=())
    arguments = parser.parse_args(argv)
    found: dict[str, list[Case]] = defaultdict(list)
    chosen = seeds(arguments.cases, arguments.first, arguments.structures)
    for case, outcome, details in outcomes(chosen):
        found[outcome].append(case)
        if outcome not in PASSES:
            print(f"{outcome}: {details}; {case}", flush=True)
    for outcome, cases in sorted(found.items(), key=lambda item: item[0] not in PASSES):
        structures = Counter(case.structure for case in cases).most_common()
        print(f"\n{len(cases):6} {outcome}: {', '.join(f'{s} {n}' for s, n in structures)}")
        if outcome not in PASSES:
            print("       seeds", *(case.seed for case in cases), flush=True)
    if "hung" in found:
        os._exit(1)  # an ordinary exit would wait for the case
    return int(not set(found) <= set(PASSES))


if __name__ == "__main__":
    sys.exit(main())
