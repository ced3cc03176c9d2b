"""The report's parts, put into its template."""

import functools
import html
import os

import jinja2
import numpy as np
from markupsafe import Markup

from hornbeam.data.atomic import replace_file
from hornbeam.explain import event_charts
from hornbeam.explain.curves import charts_of_the_fit
from hornbeam.explain.report.dependence import Dependence, dependence_charts
from hornbeam.explain.report.leaf_table import leaf_table
from hornbeam.explain.report.origin import Origin, find_origin
from hornbeam.explain.report.performance import assess
from hornbeam.explain.report.tree_view import tree_view
from hornbeam.export import wording
from hornbeam.export.picture.model_charts import importance_bars
from hornbeam.export.picture.picture import Picture
from hornbeam.model.conditions import printable
from hornbeam.model.figures import event_of
from hornbeam.model.given_rows import GivenRows
from hornbeam.model.model import Model

_DEPENDENCE_CHARTS = 6
_IMPORTANCE_BARS = 15


class Report:
    """It shows in a notebook. `html` is its text, and `save` writes it to a file."""

    def __init__(self, text: str) -> None:
        self.html = text

    def __repr__(self) -> str:
        return "<Report. Use .save() with an .html path.>"

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its styles and script cannot touch the notebook."""
        frame = '<iframe sandbox="allow-scripts" style="width: 100%; height: 800px; border: 0" srcdoc="{}"></iframe>'
        return frame.format(html.escape(self.html))

    def save(self, path: str | os.PathLike[str]) -> None:
        with replace_file(path) as file:
            file.write(self.html.encode())


def write_report(model: Model, given: GivenRows | None, title: str | None, n_jobs: int | None) -> Report:
    first = model.member(0)
    origin = find_origin(model, given.table) if given else None
    new_rows = None if origin is Origin.TRAINING else given
    performances = []
    if given and given.y is not None:
        offset = model.offset_or_zero(given.offset)
        values = model.predict_values(given.table, offset, n_jobs)
        performances = list(assess(model, values, given.y, given.exposure))
        given = given._replace(offset=offset)  # So that the charts do not warn again.
    importances = model.feature_importances_
    leading = np.argsort(-importances, kind="stable")[:_DEPENDENCE_CHARTS]
    columns = leading[importances[leading] > 0].tolist()
    event = event_of(model)
    page = _template().render(
        title=title or f"A model of {wording.target_name(model)}",
        model=model,
        event=None if event is None else wording.event_name(model, event),
        n_trees=len(model.ensemble.trees),
        n_leaves=model.ensemble.n_leaves,
        n_rows=given.table.n_rows if given else 0,
        origin=origin,
        output_names=wording.output_names(model),
        performances=performances,
        event_charts=_event_charts(model, given, origin, n_jobs),
        tree=tree_view(first),
        leaves=leaf_table(first, new_rows, can_rank=model.is_one_tree),
        importances=importance_bars(model.schema.names, importances, _IMPORTANCE_BARS),
        dependence=dependence_charts(model, given.table, columns) if given else Dependence([], []),
        curves=charts_of_the_fit(model),
    )
    return Report(page)


def _event_charts(
    model: Model, given: GivenRows | None, origin: Origin | None, n_jobs: int | None
) -> list[Picture]:
    if not event_charts.has_events(model):
        return []
    training = event_charts.rank_training_rows(model)
    rankings = {"training rows": training} if training else {}
    if given is None or given.y is None:
        return [event_charts.gains_chart(model, rankings, given)] if rankings else []
    ranking = event_charts.rank_given_rows(model, given, n_jobs)
    rankings["training rows" if origin is Origin.TRAINING else "rows given"] = ranking
    return [event_charts.gains_chart(model, rankings, given), event_charts.calibration_chart(model, ranking)]


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hornbeam.explain.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=wording.counted, printable=printable)
    # Their text was escaped as it was written.
    environment.filters["svg"] = lambda picture: Markup(picture.svg)
    environment.filters["drawn"] = lambda drawing: Markup(drawing.to_svg())
    return environment.get_template("page.html")
