"""The options that all problems share."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple, TypedDict

from uijax.inference.method import Method
from uijax.model.kernels import DC, SS, TC, Flat, Kernel
from uijax.model.noise import Autoregressive, Gaussian, Laplace, Noise, Student
from uijax.model.parameters import log_of
from uijax.problems.general import named

KERNELS: dict[str, Kernel] = {"tc": TC(), "dc": DC(), "ss": SS(), "flat": Flat()}
NOISES: dict[str, Noise] = {
    "gaussian": Gaussian(),
    "laplace": Laplace(),
    "student": Student(),
    "autoregressive": Autoregressive(),
}


class Options(TypedDict, total=False):
    """See the manual's interface page. Those that describe the model are chosen if left out."""

    lags: int | None
    delay: int | None
    offset: bool | None
    drift: int | None
    initial: str | None
    noise: str | Noise | None
    kernel: str | Kernel | None
    mean: Any
    knots: int | None
    method: str | Method | None
    key: Any
    missing: bool | str
    sample_time: float | None


class Structure(NamedTuple):
    """The options that describe the model; None stands for one that is still to be chosen."""

    lags: Any = None
    delay: Any = None
    offset: Any = None
    drift: Any = None
    initial: Any = None
    noise: Any = None
    kernel: Any = None
    mean: Any = None
    knots: Any = None
    order: Any = None  # makes the system a transfer function, which the kernel only starts

    def filled(self, **defaults: Any) -> "Structure":
        return self._replace(**{k: v for k, v in defaults.items() if getattr(self, k) is None})


def parse(options: Mapping[str, Any]) -> Structure:
    for name in options.keys() - Options.__annotations__.keys():
        close = get_close_matches(name, Options.__annotations__, 1)
        hint = (
            f"did you mean {close[0]!r}?"
            if close
            else f"the options are {', '.join(Options.__annotations__)}"
        )
        raise TypeError(f"unknown option {name!r}; {hint}")
    if options.get("sample_time") is not None:
        log_of("sample_time", options["sample_time"])
    given = Structure(*map(options.get, Structure._fields))
    return given._replace(
        kernel=None if given.kernel is None else named("kernel", given.kernel, KERNELS, Kernel),
        noise=None if given.noise is None else named("noise", given.noise, NOISES, Noise),
    )
