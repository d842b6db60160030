"""The names in a saved fit. Files of every release must open, so none of these may change.

A fit is stored twice over. Its results, its outline and a table of its nonlinearity have the
fixed names below, and are enough for everything but `sample`. Its model and beliefs follow the
classes of the day, and are used only while they still match them.
"""

RESULTS = (
    "impulse_response",
    "impulse_response_std",
    "input",
    "input_std",
    "output",
    "output_std",
    "transient",
    "drift",
    "weights",
    "input_weights",
    "noise_variance",
    "input_noise_variance",
    "offset",
    "log_evidence",
    "history",
    "past_input",
    "response_factor",
    "offset_factor",
    "past_factor",
)
SIGNALS = ("output", "input", "measured")
GAPS = ("missing_output", "missing_input")
CURVE = ("coefficients", "factor", "gain", "gain_factor")
TABLE = ("grid", "known", "table")
