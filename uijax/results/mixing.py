"""How well chains mix. Draws are shaped (chain, draw, ...), and each chain is split in two."""

import numpy as np


def _halves(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    if half < 2:
        raise ValueError("judging a chain takes at least 4 draws from each")
    return np.concatenate([draws[:, :half], draws[:, -half:]]).astype(float)


def _variances(halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within the chains, and pooled over them; both one for an entry that is constant."""
    count, within = halves.shape[1], halves.var(1, ddof=1).mean(0)
    pooled = within * (count - 1) / count + halves.mean(1).var(0, ddof=1)
    constant = np.ptp(halves, axis=(0, 1)) == 0
    return np.where(constant, 1, within), np.where(constant, 1, pooled)


def r_hat(draws: np.ndarray) -> np.ndarray:
    within, pooled = _variances(_halves(draws))
    return np.sqrt(pooled / within)


def effective_sample_size(draws: np.ndarray) -> np.ndarray:
    """Geyer's initial monotone sequence estimate."""
    halves = _halves(draws)
    (chains, count), (within, pooled) = halves.shape[:2], _variances(halves)
    spectrum = np.abs(np.fft.rfft(halves - halves.mean(1, keepdims=True), 2 * count, axis=1)) ** 2
    covariance = np.fft.irfft(spectrum.mean(0), axis=0)[: count - count % 2] / count
    correlation = 1 - (within - covariance) / pooled
    correlation[0] = 1
    pairs = np.minimum.accumulate(correlation[::2] + correlation[1::2], axis=0)
    total = chains * count
    return total / np.maximum(2 * np.maximum(pairs, 0).sum(0) - 1, 1 / np.log10(total))
