"""The report's plots. None holds a user's text, which matplotlib would read as maths or lack glyphs for."""

import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

MOST_POINTS = 1500  # in one scatter plot
INK, MUTED, FAINT = "#1d2733", "#5d6b7a", "#e4e8ec"
BLUE, ORANGE = "#22669e", "#c8501e"
SERIES = BLUE, "#2f8f6f", "#8a63b0", "#b08a1e"
METHOD_TITLES = {"pose": "Pose", "purse_ball": "PURSE, balls", "purse_ellipse": "PURSE, ellipses"}
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "svg.hashsalt": "surepose",  # the same figure gives the same bytes
}


def _panels(rows: int, columns: int, width: float, height: float) -> tuple[Figure, np.ndarray]:
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, sharex="row", sharey="row")


def _saved(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=160, metadata={"Date": None})
    return file.getvalue()


@rc_context(STYLE)
def coverage_against_epsilon(curves: pd.DataFrame) -> bytes:
    figure, panels = _panels(1, curves.method.nunique(), 3.5, 3.1)
    for axes, (method, curve) in zip(panels[0], curves.groupby("method", sort=False)):
        axes.fill_between(
            curve.epsilon, curve.low, curve.high, color=BLUE, alpha=0.14, lw=0, label="by chance"
        )
        axes.plot([0, 0.6], [1, 0.4], "--", color=MUTED, lw=1, label="promised, 1 − ε")
        axes.plot(curve.epsilon, curve.coverage, ".-", color=BLUE, markersize=3, label="measured")
        axes.set(title=METHOD_TITLES[str(method)], xlabel="ε")
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    panels[0, 0].set_ylabel("coverage")
    panels[0, 0].legend(loc="lower left", reverse=True)
    return _saved(figure, "svg")


@rc_context(STYLE)
def bound_against_error(checks: pd.DataFrame, methods: list[str], epsilon: float) -> bytes:
    """A PNG with a column for each method. `checks` are rows of bound_checks.csv."""
    figure, panels = _panels(2, len(methods), 3.5, 3.1)
    drawable = checks[
        (checks.status == "ok") & (checks.epsilon == epsilon) & checks.true_rotation_deg.notna()
    ]
    for row, column, quantity in zip(
        panels, ("rotation_deg", "translation_mm"), ("rotation (°)", "translation (mm)")
    ):
        values = drawable[[column, f"true_{column}"]].to_numpy(float).clip(0.01)
        ends = (values.min() / 1.5, values.max() * 1.5) if values.size else (1, 100)
        for axes, method in zip(row, methods):
            own = drawable[drawable.method == method]
            _scatter(axes, own.sample(min(len(own), MOST_POINTS), random_state=0), column, ends)
            axes.set_xlabel(f"true error in {quantity}")
        row[0].set_ylabel(f"bound on {quantity}")
    for axes, method in zip(panels[0], methods):
        axes.set_title(f"{METHOD_TITLES[method]}, ε = {epsilon:g}")
    if panels[0, 0].collections:
        panels[0, 0].legend(loc="upper left", markerscale=1.6, handletextpad=0)
    return _saved(figure, "png")


def _scatter(axes: Axes, checks: pd.DataFrame, column: str, ends: tuple[float, float]) -> None:
    axes.plot(ends, ends, "--", color=MUTED, lw=1)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())
    if checks.empty:
        axes.text(0.05, 0.9, "no bounds to check", color=MUTED, transform=axes.transAxes)
        return
    held = checks.covered.astype(bool)
    errors, limits = checks[f"true_{column}"].clip(lower=0.01), checks[column]
    axes.scatter(errors[held], limits[held], 11, BLUE, alpha=0.45, lw=0, label="every limit held")
    axes.scatter(errors[~held], limits[~held], 14, ORANGE, marker="x", lw=0.9, label="a limit failed")


@rc_context(STYLE)
def accuracy_against_occlusion(by_visibility: pd.DataFrame) -> bytes:
    figure, [[axes]] = _panels(1, 1, 5.6, 3.1)
    bins = [f"{row.visible_fraction}\n({row.targets})" for row in by_visibility.itertuples()]
    titles = {
        "ar_mssd": "AR MSSD",
        "ar_mspd": "AR MSPD",
        "projection_5px": "within 5 px",
        "acc15": "within 15°",
    }
    for (column, title), colour, marker in zip(titles.items(), SERIES, "os^D"):
        axes.plot(bins, by_visibility[column], color=colour, marker=marker, markersize=4, label=title)
    axes.set(xlabel="visible share of the object (number of targets)", ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.legend()
    return _saved(figure, "svg")


@rc_context(STYLE)
def training_curves(curve: pd.DataFrame) -> bytes:
    figure, [[axes]] = _panels(1, 1, 5.6, 3.1)
    axes.plot(curve.epoch, curve.training_loss, ".-", color=BLUE, label="training")
    axes.plot(curve.epoch, curve.validation_loss, ".-", color=ORANGE, label="validation")
    kept = curve.nsmallest(1, "validation_loss")
    axes.scatter(kept.epoch, kept.validation_loss, 90, "none", edgecolors=INK, label="the epoch kept")
    axes.set(xlabel="epoch", ylabel="InfoNCE loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend()
    return _saved(figure, "svg")
