"""How a fit ended."""

from enum import IntEnum


class Status(IntEnum):
    """Under `jit` a status is one of these integers. From `NOT_FINITE` on, estimates are NaN."""

    CONVERGED = 0
    MAX_ITERATIONS = 1
    STALLED = 2
    NO_RESPONSE = 3
    NOT_FINITE = 4
    NO_INPUT = 5
    CONSTANT_OUTPUT = 6
    HIDDEN_INPUT = 7
    UNKNOWN_NOISE_SPLIT = 8

    @property
    def message(self) -> str:
        return MESSAGES[self]

    def __str__(self) -> str:
        return self.message


RUNNING = -1
MESSAGES = {
    Status.CONVERGED: "converged",
    Status.MAX_ITERATIONS: "did not converge within the method's max_iterations",
    Status.STALLED: "did not converge: no step improved the objective",
    Status.NO_RESPONSE: "found no response above the noise, so its shapes mean nothing",
    Status.NOT_FINITE: "the data or the model gave numbers that are not finite",
    Status.NO_INPUT: "the input is zero throughout",
    Status.CONSTANT_OUTPUT: "the output is constant",
    Status.HIDDEN_INPUT: (
        "not identifiable with free input samples: a missing input reaches no measured output; "
        "the default method, which integrates the input out, has no such limit"
    ),
    Status.UNKNOWN_NOISE_SPLIT: (
        "not identifiable: these data cannot tell input noise from output noise; "
        "supply noise_ratio or input_noise_variance"
    ),
}
