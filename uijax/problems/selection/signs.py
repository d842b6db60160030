"""What a fit's residuals and response say about the next model to try."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, idct
from scipy.linalg import solve_toeplitz

from uijax.problems.selection import arx
from uijax.results.channels import by_channel, joined, split_records
from uijax.results.fit import Fit

NOISE_ORDER = 4
DRIFT_TERMS = 16
CONVINCING = 12.0  # in log likelihood; chance gives this to 4 more parameters once in 10,000 times
LONGEST_PROBE = 2**16
EXACT = 1e-5  # a residual this small, relative to the output, is rounding


def residuals(fit: Fit) -> np.ndarray:
    """Of the first output, NaN where it does not count."""
    errors = (fit.data.output - joined(fit.output))[:, 0]
    return np.where(joined(fit.weights)[:, 0] > 0, errors, np.nan)


def is_exact(fit: Fit) -> bool:
    return bool(np.nanstd(residuals(fit)) < EXACT * np.nanstd(fit.data.output[:, 0]))


def _tamed(errors: np.ndarray) -> np.ndarray:
    """Centred, with outliers clipped so that they hide no colour."""
    errors = errors - np.nanmedian(errors)
    reach = 3 * np.nanquantile(np.abs(errors), 0.75)
    errors = np.clip(errors, -reach, reach) if reach else errors
    return errors - np.nanmean(errors)


def autoregression(errors: np.ndarray) -> tuple[np.ndarray, float]:
    """Yule and Walker's denominator, and the share of the variance that it leaves."""
    errors = np.pad(np.nan_to_num(errors), (0, NOISE_ORDER))
    products = np.array([errors[k:] @ errors[: len(errors) - k] for k in range(NOISE_ORDER + 1)])
    if not products[0]:
        return np.zeros(NOISE_ORDER), 1.0
    denominator = -solve_toeplitz(products[:-1] / products[0], products[1:] / products[0])
    return denominator, float(1 + denominator @ products[1:] / products[0])


def is_coloured(errors: np.ndarray) -> bool:
    left = autoregression(_tamed(errors))[1]
    # On a long record any trifle is significant; it must also be worth a percent.
    return bool(-np.log(left) * np.isfinite(errors).sum() / 2 > CONVINCING and left < 0.99)


def is_slow(errors: np.ndarray) -> bool:
    """Whether slow cosines hold much of the variance, and leave little colour."""
    seen, time = np.isfinite(errors), np.arange(len(errors))
    slow = dct(np.interp(time, time[seen], errors[seen]))
    slow[DRIFT_TERMS + 1 :] = 0
    rest = errors - idct(slow)
    mostly = not is_coloured(rest) or np.nanvar(rest) < 0.5 * np.nanvar(errors)
    return len(errors) > 8 * DRIFT_TERMS and mostly


def spikes(errors: np.ndarray) -> np.ndarray:
    """The samples that stand far out from their neighbours."""
    filled = np.nan_to_num(errors)
    neighbours = np.median(sliding_window_view(np.pad(filled, 2, "reflect"), 5), axis=1)
    return np.abs(errors - neighbours) > 6 * np.nanquantile(np.abs(errors), 0.75)


def are_spiky(errors: np.ndarray) -> bool:
    """Whether lone samples hold a fair part of the variance."""
    return bool(np.sum(errors[spikes(errors)] ** 2) > 0.1 * np.nansum(errors**2))


def has_outliers(errors: np.ndarray) -> bool:
    """Whether the residuals are far likelier under Student's t than under a Gaussian."""
    errors = errors[np.isfinite(errors)]
    squares = (errors - np.median(errors)) ** 2
    scale = np.quantile(squares, 0.75) / 1.81  # the upper quartile of t's square, at 4 degrees
    if not scale:
        return False
    student = np.log(0.375) - np.log(scale) / 2 - 2.5 * np.log1p(squares / (4 * scale)).mean()
    gaussian = -(np.log(2 * np.pi * errors.var()) + 1) / 2
    return bool((student - gaussian) * len(errors) > CONVINCING / 2)


def _response(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The size and deviation of the response, (lags + 1, channels)."""
    parts = (by_channel(fit, x) for x in (fit.impulse_response, fit.impulse_response_std))
    size, deviation = (np.abs(part).reshape(len(part), -1) for part in parts)
    return size, deviation


def onset(fit: Fit) -> int:
    """The first lag that is surely not zero; 0 if there is none."""
    size, deviation = _response(fit)
    return int(np.argmax(np.any(size > 3.5 * deviation + EXACT * size.max(0), axis=1)))


def is_cut_off(fit: Fit) -> bool:
    """Whether the response is still alive at its last lags."""
    size, deviation = _response(fit)
    tail, doubt = (np.linalg.norm(x[-len(x) // 5 :], axis=0) for x in (size, deviation))
    return bool(np.any(tail > 0.6 * doubt + EXACT * size.max(0) / 10))


def _effect(fit: Fit, tail: np.ndarray) -> float:
    """The deviation of the output that this part of a response causes."""
    signals = joined(fit.input)[:LONGEST_PROBE]
    return float(np.std(sum(np.convolve(x - x.mean(), g) for x, g in zip(signals.T, tail.T))))


def tail_matters(fit: Fit) -> bool:
    """Whether the last lags move the output enough that later ones could explain the residuals."""
    tail = by_channel(fit, fit.impulse_response)[-len(fit.impulse_response) // 5 :, 0]
    return bool(_effect(fit, tail) > 0.2 * np.nanstd(_tamed(residuals(fit))))


def drift_is_a_tail(fit: Fit) -> bool:
    """Whether a difference equation needs no drift, because its response outlasts these lags."""
    w, y = (x - np.nanmean(x, axis=0) for x in (joined(fit.input), fit.data.output[:, 0]))
    inputs, outputs = (split_records(x, fit.data.lengths) for x in (w, y))
    lags, noise = len(fit.impulse_response), np.nanvar(residuals(fit))
    # Spare poles can mimic a true drift by their transient, with next to no tail.
    least = max(noise**0.5, 0.1 * np.std(joined(fit.drift)))
    for order in arx.orders(max(onset(fit) - arx.LONGEST_DELAY, 0)):
        for equation in arx.equations(inputs, outputs, order)[1:]:  # the output-error one
            tail = equation.response(10 * lags)[lags:]
            if equation.loss < 1.5 * noise and _effect(fit, tail) > least:
                return True
    return False


def is_smooth(fit: Fit) -> bool:
    """Whether the later half of the response hardly oscillates, so that knots can follow it."""
    response = fit.impulse_response
    return bool(np.max(np.sum(np.diff(response[len(response) // 2 :] > 0, axis=0), axis=0)) <= 3)


def remaining(fit: Fit) -> float:
    """The size of the response at its last lags, relative to its peak."""
    size = _response(fit)[0]
    return float(np.max(size[-len(size) // 5 :].mean(0)) / max(size.max(), np.finfo(float).tiny))


def latest_echo(fit: Fit, most: int) -> int:
    """A lag at which the residuals plainly follow the input, such as a long delay; or 0."""
    errors, found = np.nan_to_num(_tamed(residuals(fit)[:LONGEST_PROBE])), 0
    for signal in joined(fit.input)[:LONGEST_PROBE].T:
        whitener = np.r_[1, autoregression(signal - signal.mean())[0]]
        pair = [np.convolve(x - x.mean(), whitener, "valid") for x in (errors, signal)]
        size = 1 << (len(errors) + most).bit_length()
        late, early = np.fft.rfft(pair, size)
        products = np.abs(np.fft.irfft(late * early.conj())[:most])
        if products.max() * len(errors) ** 0.5 > 6 * np.prod(np.linalg.norm(pair, axis=1)):
            found = max(found, int(products.argmax()))
    return found
