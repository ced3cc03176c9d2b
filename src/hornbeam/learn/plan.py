"""All that a fit takes besides its rows, and the reading of these."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hornbeam.data.alignment import refuse_misaligned
from hornbeam.data.offsets import read_exposure
from hornbeam.data.table import MAX_ROWS, Table, scoring_table, training_table
from hornbeam.data.targets import Targets, class_factors, read_targets, warn_of_quantities
from hornbeam.learn.criteria import CRITERIA
from hornbeam.learn.settings import MAX_BOOSTED_ROWS, BoostingSettings, CartSettings, ForestSettings, Settings
from hornbeam.runtime.errors import InputError

AnySettings = TypeVar("AnySettings", bound=Settings)


@dataclass(frozen=True)
class FitPlan(Generic[AnySettings]):
    settings: AnySettings
    seed: int
    classify: bool
    categorical_features: Any = "from_dtype"
    class_weight: Any = None
    ordered_features: Any = None

    def read(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> tuple[Table, Targets]:
        max_rows = MAX_BOOSTED_ROWS if isinstance(self.settings, BoostingSettings) else MAX_ROWS
        table = training_table(
            X, self.categorical_features, self.settings.n_jobs, self.ordered_features, max_rows
        )
        refuse_misaligned(X, y=y, sample_weight=sample_weight, exposure=exposure)
        targets = read_targets(y, sample_weight, table.n_rows, self.classify, self.class_weight)
        warn_of_quantities(targets)
        if exposure is None:
            return table, targets
        tree = self.settings.tree if isinstance(self.settings, ForestSettings) else self.settings
        if not (isinstance(tree, CartSettings) and CRITERIA[tree.criterion].predicts_rates):
            raise InputError("{exposure} needs a regression with {criterion=}.", criterion="poisson")
        if len(targets.outputs.names) > 1:
            raise InputError("With {exposure}, {y} must be one column of counts.")
        return table, targets.per_exposure(read_exposure(exposure, table.n_rows))

    def read_held_out(
        self, X: Any, y: Any, sample_weight: Any, table: Table, targets: Targets
    ) -> tuple[Table, Targets]:
        """Validation rows, under the columns and classes of the training rows."""
        rows = scoring_table(X, table.schema, range(len(table.schema.columns)), self.settings.n_jobs, "X")
        refuse_misaligned(None, X_val=X, y_val=y, sample_weight_val=sample_weight)
        held = read_targets(y, sample_weight, rows.n_rows, self.classify)
        if self.class_weight is not None:
            held.weights = held.weights * class_factors(self.class_weight, held, held.weights)
        held = held.under(targets.outputs)
        if self.classify and held.y.min() < 0:
            raise ValueError(f"y_val holds a label that y does not, in row {held.y.argmin()}.")
        return rows, held
