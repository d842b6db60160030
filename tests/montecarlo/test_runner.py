import csv
import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import uijax
from uijax.montecarlo import chunks, devices, programs
from uijax.montecarlo.store import locked
from uijax.montecarlo.summary import mean_interval, median_interval


def correlation(record):
    """An estimate of the response that is consistent for a white input, and quick to compile."""
    lagged = jnp.stack([jnp.roll(record.u, lag) for lag in range(record.lags + 1)])
    return lagged @ record.y / len(record.y)


def toss(key):
    return jax.random.uniform(key, (), jnp.float32)


def own_scores(estimate, record):
    return {"fit_toss": 100 * estimate, "error": estimate}


def tosses(**changes):
    """Runs fail where the toss is below a quarter."""
    estimators = {"patchy": lambda x: jnp.where(x < 0.25, jnp.nan, x), "whole": lambda x: x}
    return replace(uijax.Study(toss, estimators, runs=50, score=own_scores), **changes)


def run(study, out=None, **options):
    return uijax.run_study(study, out, **{"progress": False} | options)


STUDY = uijax.Study(
    {snr: uijax.Scenario("fir", samples=200, lags=6, snr=float(snr)) for snr in ("100", "1")},
    {"correlation": correlation},
    runs=13,
    seed=4,
)
TOSSES = tosses()


class Killed(Exception):
    pass


def interrupted(study, out, reports):
    def count_down(report):
        reports.pop()
        if not reports:
            raise Killed

    with pytest.raises(Killed):
        uijax.run_study(study, out, chunk=7, progress=count_down)


def test_an_own_estimator_is_scored_on_the_records_that_the_study_gives(tmp_path):
    results = run(STUDY, tmp_path)
    record = STUDY.record(9, "1")
    truth = record.impulse_response[1:]
    estimate = np.array([np.roll(record.u, lag) @ record.y / 200 for lag in range(1, 7)])
    expected = 100 * (1 - np.linalg.norm(estimate - truth) / np.linalg.norm(truth - truth.mean()))
    assert results.values("fit_response", "1", "correlation")[9] == pytest.approx(expected)

    loaded = uijax.load_study(tmp_path)
    np.testing.assert_array_equal(loaded.table["fit_response"], results.table["fit_response"])
    assert loaded.manifest["study"]["seed"] == 4
    assert loaded.manifest["versions"]["jax"] == jax.__version__
    clean, noisy = csv.DictReader((tmp_path / "summary.csv").read_text().splitlines())
    assert float(clean["mean"]) > float(noisy["mean"]) > 50
    assert (tmp_path / "score-fit_response.png").read_bytes().startswith(b"\x89PNG")


def test_cases_that_differ_in_numbers_share_a_program():
    first, second = chunks.prepare(STUDY, STUDY.trials(), None).values()
    assert first is second


def test_float32_gives_the_runs_of_float64():
    wide, narrow = (run(replace(STUDY, precision=p)).table for p in ("float64", "float32"))
    np.testing.assert_allclose(narrow["fit_response"], wide["fit_response"], atol=0.01)
    assert (narrow["fit_response"] == narrow["fit_response"].astype(np.float32)).all()


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.integers(1, 50), st.integers(1, 3))
def test_a_run_depends_on_neither_chunks_nor_cores_nor_the_other_runs(chunk, runs, cores):
    expected = run(TOSSES).values("error", "all", "whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "available_cores", lambda: cores)
        found = run(replace(TOSSES, runs=runs), chunk=chunk)
    np.testing.assert_array_equal(found.values("error", "all", "whole"), expected[:runs])
    assert len(set(expected)) == 50


def test_failed_runs_are_counted():
    results = run(TOSSES)
    draws = results.values("error", "all", "whole")
    rows = {row.score: row for row in results.summary if row.estimator == "patchy"}
    assert rows["fit_toss"].runs == 50 and rows["fit_toss"].failed == np.sum(draws < 0.25) > 5
    assert rows["fit_toss"].mean == pytest.approx(100 * np.mean(draws * (draws >= 0.25)))
    assert rows["error"].mean == pytest.approx(draws[draws >= 0.25].mean())
    assert "counts as a fit of 0" in str(results)


def test_a_study_in_which_every_run_fails(tmp_path):
    results = run(tosses(estimators={"never": lambda x: x * jnp.nan}), tmp_path)
    assert [(row.score, row.failed) for row in results.summary] == [("error", 50), ("fit_toss", 50)]


def test_a_study_resumes_after_a_torn_write_with_nothing_lost_or_repeated(tmp_path):
    interrupted(TOSSES, tmp_path, [None] * 4)
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    with pytest.raises(ValueError, match="unfinished"):
        uijax.load_study(tmp_path)

    reports, reordered = [], dict(reversed(TOSSES.estimators.items()))
    resumed = run(
        replace(TOSSES, estimators=reordered), tmp_path, chunk=30, progress=reports.append
    )
    assert "14 runs are kept" in reports[0] and reports[1].startswith("44/100")
    np.testing.assert_array_equal(resumed.table["error"], run(TOSSES).table["error"])
    assert not journal.exists()


def test_results_are_neither_mixed_nor_overwritten_unasked(tmp_path):
    def contents():
        return {
            path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()
        }

    run(STUDY, tmp_path)
    before = contents()
    changes = {
        "seed": {"seed": 5},
        "cases.1.settings.snr": {"cases": STUDY.cases | {"1": STUDY.cases["100"]}},
        "estimators.correlation": {"estimators": {"correlation": lambda r: 2 * correlation(r)}},
    }
    for key, change in changes.items():
        with pytest.raises(FileExistsError, match=f"differs in {key}"):
            run(replace(STUDY, **change), tmp_path)
    with pytest.raises(ValueError, match="broken"):
        run(replace(STUDY, estimators={"broken": lambda record: None}), tmp_path, overwrite=True)
    run(STUDY, tmp_path)
    assert contents() == before

    (tmp_path / "notes.txt").write_text("mine")
    assert len(run(TOSSES, tmp_path, overwrite=True).table["run"]) == 100
    assert "notes.txt" in contents() and "score-fit_response.png" not in contents()


def test_a_value_that_an_estimator_closes_over_is_part_of_the_study(tmp_path):
    def scaled(gain):
        return tosses(estimators={"scaled": lambda x: gain * x})

    run(scaled(2), tmp_path)
    run(scaled(2), tmp_path)
    with pytest.raises(FileExistsError, match=r"estimators\.scaled"):
        run(scaled(3), tmp_path)


def test_a_directory_that_is_in_use_or_holds_other_files_is_refused(tmp_path):
    with locked(tmp_path), pytest.raises(ValueError, match="another study is running"):
        run(TOSSES, tmp_path)
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(FileExistsError, match=r"runs\.csv already exists"):
        run(TOSSES, tmp_path)
    assert (tmp_path / "runs.csv").read_text() == "mine"


def test_damaged_or_newer_results_get_a_clear_error(tmp_path):
    manifest = run(TOSSES, tmp_path).manifest
    table = tmp_path / "runs.csv"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-3]))
    with pytest.raises(ValueError, match="damaged or incomplete"):
        uijax.load_study(tmp_path)
    (tmp_path / "study.json").write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(ValueError, match="has format 2"):
        uijax.load_study(tmp_path)


def test_names_stay_plain_text(tmp_path):
    names = [r"$\frac{$", "_hidden", "=1+1", '\'a, "b"']
    study = tosses(cases={"$x^$": toss}, estimators=dict.fromkeys(names, jnp.abs), title="$^$")
    results = run(study, tmp_path)
    assert list(results.trials) == [("$x^$", name) for name in names]
    assert [text.get_text() for text in results.plot().axes[0].get_legend().get_texts()] == names
    assert ",'=1+1," in (tmp_path / "runs.csv").read_text()


def test_an_accelerators_chunks_shrink_to_its_memory(monkeypatch):
    def large(key):
        return jnp.sort(jax.random.normal(key, (10_000,)))[0]

    monkeypatch.setattr(programs, "map_lanes", jax.vmap)
    monkeypatch.setattr(devices, "workers", lambda: 1)
    monkeypatch.setattr(devices, "threads", lambda: 1)
    monkeypatch.setattr(devices, "memory_per_worker", lambda: 2**21)
    study = tosses(cases=large, estimators={"lowest": jnp.negative}, runs=200)
    [program] = chunks.prepare(study, study.trials(), None).values()
    assert 2 <= program.lanes < 200
    assert program.compiled.memory_analysis().temp_size_in_bytes <= 2**21
    monkeypatch.setattr(devices, "memory_per_worker", lambda: 1000)
    with pytest.raises(ValueError, match="one run needs"):
        run(study)


def test_a_chunk_does_not_grow_with_the_runs():
    study = tosses(runs=10**8)
    lanes = {program.lanes for program in chunks.prepare(study, study.trials(), None).values()}
    assert lanes == {chunks.MOST_LANES * devices.workers()}


def test_the_intervals_are_the_textbook_ones():
    values = np.random.default_rng(0).permutation(100) + 1.0
    assert median_interval(values) == (50.5, 40, 61)
    expected = stats.t.interval(0.95, 99, values.mean(), stats.sem(values))
    assert mean_interval(values)[1:] == pytest.approx(expected)
    assert np.isnan(median_interval(values[:5])[1:]).all()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (lambda record: {"run": 1.0}, "cannot be named 'run'"),
        (lambda record: {"error": record.y}, "must be one real number"),
        (uijax.Estimator("blind"), "needs basis"),
    ],
)
def test_an_estimators_mistake_is_named(estimator, message):
    with pytest.raises(ValueError, match=f"estimator mine on case 100: .*{message}"):
        run(replace(STUDY, estimators={"mine": estimator}))
