import io

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from results import examples as ex

import uijax
from uijax import Status
from uijax.model.parameters import replace
from uijax.results.fit import SERIES
from uijax.results.stacking import stack_outputs


@pytest.mark.parametrize(
    ("example", "phrases"),
    [
        (ex.linear, ["Impulse response model", "sample time 0.5", "static gain   2.", "converged"]),
        (ex.coloured, ["autoregressive of order 2"]),
        (ex.stacked, ["2 outputs", "Output 1", "lags=30", "Output 2", "lags=24"]),
        (ex.messy, ["2 inputs", "200 samples in 2 records", "4 outliers", "10 output samples"]),
        (ex.rational, ["Output-error model", "order=2", "poles         0."]),
        (ex.hammerstein, ["Hammerstein model", "Polynomial(2)", "unit norm"]),
        (ex.cascade, ["Cascade", "First stage", "Second stage"]),
        (ex.blind, ["Blind model", "reconstructed input"]),
        (ex.noisy_input, ["Errors-in-variables", "input noise", "6 input samples"]),
    ],
)
def test_print(example, phrases):
    text = str(example())
    assert text == repr(example()) and text.isascii() and "nan" not in text
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_print_names_what_was_chosen():
    text = str(replace(ex.linear(), chosen=("lags", "noise")))
    assert "chosen        lags=30, noise=gaussian (from the data)" in text
    assert text.count("lags=") == 1


def test_print_does_not_test_rounding_errors():
    assert "too small to test" in str(uijax.fir(ex.white(0), 2 * ex.white(0), **ex.RUNNING))


def test_fits_that_cannot_be_read_still_print():
    fit, seen = ex.linear(), []
    jax.eval_shape(lambda fit: seen.append(repr(fit)), fit)
    assert seen == ["Fit(traced, impulse_response of shape (31,))"]
    batch = jax.tree.map(lambda x: np.stack([x, x]), fit)
    assert "2 of 2 converged" in repr(batch)
    with pytest.raises(ValueError, match="holds a batch"):
        batch.simulate([1.0])
    assert "(31,)" in repr(jax.eval_shape(lambda fit: fit, fit))
    assert repr(jax.tree.map(lambda _: None, fit)) == "Fit(...)"
    assert "the output is constant" in repr(replace(fit, status=Status.CONSTANT_OUTPUT))


def test_stacking_pads_sums_and_takes_the_worst_status():
    fit = ex.stacked()
    first, second = fit.per_output
    assert_allclose(fit.impulse_response[:, 1], np.pad(second.impulse_response, (0, 6)))
    assert_allclose(fit.step_response()[-1], [-7.5, 2.5], atol=0.3)
    assert fit.log_evidence == first.log_evidence + second.log_evidence
    assert fit.history[-1] == pytest.approx(first.history[-1] + second.history[-1])
    assert stack_outputs([first, replace(second, status=Status.STALLED)]).status is Status.STALLED
    assert_allclose(jax.jit(stack_outputs)([first, second]).output, fit.output, atol=1e-5)


def panels(figure):
    return {axes.get_title("left").partition(":")[0]: axes for axes in figure.axes}


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_the_plot_shows_the_fit_and_keeps_names_plain():
    fit, name = ex.hammerstein(), r"_cost $\nonsense^$"
    u = ex.white(7)
    figure = fit.plot(u, fit.simulate(u), input_names=name, output_names=[name])
    found = panels(figure)
    assert_allclose(found["Impulse response"].lines[0].get_ydata(), fit.impulse_response)
    x, f = found["Nonlinearity, up to a constant"].lines[0].get_data()
    assert_allclose(f, fit.nonlinearity(x))
    assert found["Held-out output"].get_title("left").endswith("100.0%")
    assert found["Output"].get_ylabel() == name
    figure.savefig(io.BytesIO(), dpi=30)


def test_the_plot_marks_what_is_missing_outlying_or_reconstructed():
    found = panels(ex.messy().plot(input_names=["_a", "b"]))
    assert legend(found["Output"]) == ["measured", "simulated", "missing", "outlier"]
    assert legend(found["Impulse response"]) == ["_a", "b"]
    assert legend(panels(ex.noisy_input().plot())["Input"])[1:] == ["reconstructed", "missing"]
    assert legend(panels(ex.blind().plot())["Input"]) == ["reconstructed"]
    assert len(ex.cascade().plot().axes) == len(ex.stacked().plot().axes) == 11


def test_a_long_record_is_drawn_with_few_points_and_keeps_its_extremes():
    fit, count = ex.linear(), 400 * ex.N
    longer = {n: np.resize(getattr(fit, n), count) for n in SERIES if getattr(fit, n) is not None}
    u, y = (np.resize(x, (count, 1)) for x in (fit.data.input, fit.data.output))
    y[54321] = 1000
    data = replace(fit.data, input=u, output=y, lengths=(count,))
    output = panels(replace(fit, **longer, data=data).plot(time_unit="s"))["Output"]
    drawn = output.lines[0].get_ydata()
    assert len(drawn) <= 3000 and drawn.max() == 1000 and output.get_xlabel() == "time (s)"
