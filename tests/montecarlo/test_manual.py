import re
from pathlib import Path

import uijax

PAGE = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)
    assert names["fits"].impulse_response.shape == (100, 31) and names["fits"].converged.all()
    ridge, kernel = (row for row in names["results"].summary if row.score == "fit_response")
    assert kernel.mean > ridge.mean > 50

    Path("mine.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    assert len(uijax.read_study("mine.toml").trials()) == 4
