"""Stage: the plot of bound against true error, as a file of its own."""

from pathlib import Path

from surepose.io.files import replacing
from surepose.io.tables import read_table
from surepose.report.figures import bound_against_error
from surepose.settings.estimation import BoundSettings


def plot_bounds(checks: Path, plot: Path, settings: BoundSettings) -> None:
    """At the smallest epsilon that gave bounds."""
    table = read_table(checks)
    epsilon = min(table.epsilon[table.status == "ok"], default=min(settings.epsilon))
    with replacing(plot) as draft:
        draft.write_bytes(bound_against_error(table, list(settings.methods), epsilon))
