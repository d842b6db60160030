"""One simulated experiment."""

from typing import Any, NamedTuple


class Record(NamedTuple):
    """What an estimator may read, and the truth that it is scored against.

    Attributes:
        y: The measured output; NaN is a missing sample.
        lags: The largest lag to estimate.
        u: The known input.
        v: A noisy measurement of the signal that enters the linear system.
        basis: (samples, functions), whose span holds an unknown input.
        noise_ratio: The output noise variance over that of `v`.
        autocovariance: Of the input, from lag 0.
        validation: A second input and output, for the same system.
        key: For estimators that draw random numbers; a study fills it in.
        impulse_response: The truth from here on, indexed by the lag.
        input: The signal that enters the linear system, where it has to be estimated.
        output: The noise-free output.
        past: The `lags` inputs before the record.
        first_stage: The first impulse response of a cascade.
        nonlinearity: A grid of inputs, and the static function's values there.
        scale_free: Whether only the product of the system and its input can be found.
    """

    y: Any
    lags: int
    u: Any = None
    v: Any = None
    basis: Any = None
    noise_ratio: Any = None
    autocovariance: Any = None
    validation: Any = None
    key: Any = None
    impulse_response: Any = None
    input: Any = None
    output: Any = None
    past: Any = None
    first_stage: Any = None
    nonlinearity: Any = None
    scale_free: bool = False
