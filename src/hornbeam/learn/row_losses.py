"""Each row's loss under some predictions. `pruning.errors` adds up the same losses by node."""

import numpy as np

from hornbeam.learn.criteria import row_loss
from hornbeam.learn.pruning.errors import BRIER, LOG_LOSS, MISTAKES
from hornbeam.model.model import Model
from hornbeam.runtime.jit import kernel

_LEAST_PROBABILITY = 1e-15


def row_losses(
    loss: int, model: Model, values: np.ndarray, y: np.ndarray, costs: np.ndarray | None = None
) -> np.ndarray:
    """The mean over the outputs, from (rows, slots) `values`. Without `costs`, each mistake counts as 1."""
    if not model.outputs.classes:
        return number_losses(loss, y, values).mean(axis=1)
    if loss == MISTAKES:
        chosen = model.chosen_slots(values)
        return (chosen != y if costs is None else costs[y.astype(np.intp), chosen]).mean(axis=1)
    of_true_class = np.take_along_axis(values, y.astype(np.intp), axis=1)
    if loss == LOG_LOSS:
        return -np.log(np.maximum(of_true_class, _LEAST_PROBABILITY)).mean(axis=1)
    assert loss == BRIER
    return 1 + np.einsum("ij,ij->i", values, values) / y.shape[1] - 2 * of_true_class.mean(axis=1)


def number_losses(loss: int, targets: np.ndarray | float, predicted: np.ndarray) -> np.ndarray:
    """A criterion's loss for each of the predictions."""
    losses = np.empty(predicted.shape)
    truth = np.broadcast_to(targets, predicted.shape).flatten()
    _fill_losses(loss, truth, predicted.flatten(), losses.reshape(-1))
    return losses


@kernel
def _fill_losses(loss: int, targets: np.ndarray, predicted: np.ndarray, losses: np.ndarray) -> None:
    for i in range(len(losses)):
        losses[i] = row_loss(loss, targets[i], predicted[i])
