"""Place time stamps on a uniform grid."""

import numpy as np

from .table import Column

MAX_FILLED_ROWS = 10_000_000
JITTER = 0.25  # of a step
STRAY_SHARE = 0.05  # of the steps may exceed JITTER
RATE_CHANGE = 0.1
LONG_GAP = 4  # steps; after a longer pause a logger may resume at any phase


def place_on_grid(times: np.ndarray, column: Column) -> tuple[np.ndarray, float]:
    """Each row's sample number, and the sample time."""
    steps = np.diff(times)
    if (stalled := steps <= 0).any():
        step = int(stalled.argmax())
        problem = "repeats the time before it" if steps[step] == 0 else "makes time run backward"
        raise column.error(step + 1, problem)
    # The lower quartile is a single step even where most steps are gaps.
    typical = np.quantile(steps, 0.25, method="lower")
    single_steps = steps[np.rint(steps / typical) == 1]
    sample_time = float(f"{single_steps.mean():.9g}")
    counts = np.rint(steps / sample_time)
    stray = (np.abs(steps / sample_time - counts) > JITTER) & (counts <= LONG_GAP)
    if (counts == 0).any() or stray.mean() > STRAY_SHARE:
        step = int((stray | (counts == 0)).argmax())
        raise column.error(
            step + 1,
            f"is {steps[step]:.6g} after the time before it, but the usual step is "
            f"{typical:.6g}; resample to uniform time",
        )
    parts = np.array_split(single_steps, np.clip(len(single_steps) // 20, 1, 10))
    means = np.array([part.mean() for part in parts])
    if np.ptp(means) > RATE_CHANGE * sample_time:
        raise column.error(
            0,
            f"starts a record whose step varies from {means.min():.6g} to {means.max():.6g}; "
            "resample to uniform time",
        )
    if counts.sum() >= max(MAX_FILLED_ROWS, 2 * len(times)):
        raise column.error(
            int(counts.argmax()) + 1,
            f"ends a gap of {counts.max():.3g} samples, too many to fill; split the file there",
        )
    return np.concatenate([[0], np.cumsum(counts)]).astype(int), sample_time
