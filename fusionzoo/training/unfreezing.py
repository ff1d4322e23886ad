"""`fz.unfreeze`."""

from typing import Any

from fusionzoo.models import FusionModel
from fusionzoo.training.inputs import check_model

UNFROZEN_RATE = 1e-4


def unfreeze(model: FusionModel, learning_rate: float = UNFROZEN_RATE) -> FusionModel:
    """Let the backbones learn too, and compile the model again at a low rate.

        fz.fit(model, data)
        fz.fit(fz.unfreeze(model), data, epochs=5)

    The loss, the metrics and the kind of optimiser stay. A backbone's batch normalisation stays
    frozen, since a few clips would spoil its statistics.
    """
    check_model(model, "fz.unfreeze")
    for layer in model.layers:
        layer.trainable = True
    for each in model.backbones.values():
        each.set_learning(True)
    optimizer: Any = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    config = {**optimizer.get_config(), "learning_rate": learning_rate}
    with model.distribute_strategy.scope():
        model.compile_like(model, optimizer=type(optimizer).from_config(config))
    return model
