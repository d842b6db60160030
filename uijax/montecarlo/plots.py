"""Box plots of a study's scores."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from uijax.montecarlo.settings import check_names
from uijax.montecarlo.summary import is_fit

if TYPE_CHECKING:
    from uijax.montecarlo.results import StudyResults

PUBLISHED: dict[str, Any] = {"marker": "D", "ms": 4, "mfc": "white", "color": "black", "ls": ""}
WORST_FIT_SHOWN = -20


def box_plots(results: "StudyResults", score: str, axes: Any = None) -> Figure:
    """A group for each case and a box for each estimator; whiskers span 5% to 95% of the runs."""
    check_names([score], results.scores, "score")
    rows = [row for row in results.summary if row.score == score]
    cases = list(dict.fromkeys(case for case, _ in results.trials))
    names = list(dict.fromkeys(estimator for _, estimator in results.trials))
    if axes is None:
        size = min(16, 5 + 0.2 * len(rows)), 4
        axes = Figure(size, layout="constrained").subplots()
        axes.set_title(results.manifest["title"], parse_math=False)
    width = 0.8 / len(names)
    for row in rows:
        index, values = names.index(row.estimator), results.values(score, row.case, row.estimator)
        position = cases.index(row.case) + (index + 0.5) * width - 0.4
        if len(values):
            quantiles = np.percentile(values, [5, 25, 50, 75, 95])
            axes.bxp(
                [dict(zip(("whislo", "q1", "med", "q3", "whishi"), quantiles))],
                [position],
                widths=0.8 * width,
                showfliers=False,
                manage_ticks=False,
                patch_artist=True,
                boxprops={"facecolor": f"C{index}", "linewidth": 0.6},
                medianprops={"color": "black"},
            )
        axes.plot(position, row.published, **PUBLISHED, zorder=3)
    axes.set_xticks(range(len(cases)), cases, parse_math=False)
    axes.set_xlim(-0.5, len(cases) - 0.5)
    axes.set_ylabel(score.replace("_", " ").replace("fit ", "fit of ", 1) + " (%)" * is_fit(score))
    if is_fit(score) and axes.get_ylim()[0] < WORST_FIT_SHOWN < axes.get_ylim()[1]:
        axes.set_ylim(WORST_FIT_SHOWN, min(100, axes.get_ylim()[1]))
    axes.grid(axis="y", alpha=0.3)
    entries: list[tuple[Any, str]] = [(Patch(color=f"C{i}"), name) for i, name in enumerate(names)]
    if not all(np.isnan(row.published) for row in rows):
        entries.append((Line2D([], [], **PUBLISHED), "published"))
    handles, labels = zip(*entries)
    # Labels are set afterwards: a legend skips one that starts with an underscore.
    legend = axes.legend(
        handles, ["."] * len(labels), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, label in zip(legend.get_texts(), labels):
        text.set(text=label, parse_math=False)
    return axes.figure
