import pytest

import uijax

CONFIG = """
runs = 20

[scenario]
kind = "hammerstein"
samples = 100

[cases]
low = { degree = [2, 3] }
high = { degree = 9 }

[options]
problem = "hammerstein"
delay = 1

[estimators.mine]
method = { kind = "em", accelerate = false }
nonlinearity = { kind = "polynomial", degree = 3 }
cases.high.nonlinearity = { kind = "polynomial", degree = 9 }

[quick]
cases = ["high"]
scenario = { samples = 50 }

[published.fit_response]
mine = { low = 80.5 }
"""


def read(tmp_path, text, **options):
    (tmp_path / "mine.toml").write_text(text)
    return uijax.read_study(tmp_path / "mine.toml", **options)


def test_cases_and_estimators_inherit_what_they_do_not_set(tmp_path):
    study = read(tmp_path, CONFIG)
    low, high = study.trials().values()
    assert (study.title, study.runs, study.seed) == ("mine", 20, 0)
    assert list(low.scenario.settings["degree"]) == [2, 3]
    assert high.scenario.settings["samples"] == 100
    assert [trial.estimator.options["nonlinearity"].degree for trial in (low, high)] == [3, 9]
    assert high.estimator.options["method"] == uijax.EM(accelerate=False)
    assert high.estimator.options["delay"] == 1


def test_the_quick_setting(tmp_path):
    study = read(tmp_path, CONFIG, quick=True)
    assert (list(study.cases), study.runs, study.published) == (["high"], 8, {})
    assert study.cases["high"].settings["samples"] == 50


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("runs = 20", "rnus = 20", "unknown key 'rnus'; did you mean 'runs'"),
        ("runs = 20", "runs = 0", "runs must be between"),
        ("runs = 20", "runs = ", "line 2"),
        ("runs = 20", 'precision = "half"', "unknown precision 'half'"),
        ("runs = 20", "title = 3", "title must be text"),
        ('kind = "hammerstein"', "", "scenario: the key 'kind' is missing"),
        ('kind = "hammerstein"', 'kind = ["fir"]', "scenario: unknown kind"),
        ("samples = 100", "samples = 1e2", "scenario: samples must be a whole number"),
        ("samples = 100", "snr = nan", "scenario: snr must be between"),
        ("[2, 3]", "[3, 2]", r"cases.low: degree must be one value or \[lowest, highest\]"),
        ("{ degree = 9 }", "9", "cases.high: high must be a table"),
        ("delay = 1", "dleay = 1", "options: unknown key 'dleay'; did you mean 'delay'"),
        ("delay = 1", 'kernel = "cubic"', "options: kernel must be one of"),
        ("delay = 1", 'knows = "all"', "options: unknown value of knows 'all'"),
        ('problem = "hammerstein"', "", "estimators.mine: the key 'problem' is missing"),
        ('{ kind = "em", accelerate = false }', '"me"', "estimators.mine: method must be one of"),
        ("accelerate", "acelerate", "estimators.mine: method: unknown key 'acelerate'"),
        ("degree = 3 }", "degree = 0 }", "estimators.mine: nonlinearity: degree must be between"),
        ("cases.high.", "cases.hihg.", "estimators.mine: unknown case 'hihg'"),
        ('["high"]', '["middle"]', "quick: unknown case 'middle'"),
        ("mine = { low", "yours = { low", "published.fit_response: unknown estimator 'yours'"),
        ("published.fit_response", "published.fit", "published.fit: unknown score 'fit'"),
    ],
)
def test_a_mistake_is_named_by_its_key(tmp_path, old, new, message):
    assert old in CONFIG
    with pytest.raises(ValueError, match=rf"mine\.toml: .*{message}"):
        read(tmp_path, CONFIG.replace(old, new))
