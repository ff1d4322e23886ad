"""When a model gets its `Reference`."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from fusionzoo.models.familiarity.examples import observed
from fusionzoo.models.familiarity.fitting import Evidence, Study
from fusionzoo.models.familiarity.reference import Reference
from fusionzoo.models.familiarity.showing import Shown
from fusionzoo.pipeline.survey import Gather, alone

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel


def studied(
    model: FusionModel, head: FusionModel, shown: Iterable[Shown], gather: Gather = alone
) -> Study | None:
    examples = observed(model, head, shown, gather)
    return Study(model.spec, examples) if examples else None


def evidence_of(
    model: FusionModel,
    study: Study | None,
    head: FusionModel,
    held: Iterable[Shown],
    gather: Gather = alone,
    is_final: bool = True,
) -> Evidence | None:
    examples = observed(model, head, held, gather, study.examples.centres) if study else None
    return study.evidence(examples, is_final) if study and examples else None


class Pending:
    """A reference that is made when it is needed, and again once the model has trained on. So a
    model that a callback saves has one, and training that nobody asks for scores pays nothing.
    """

    def __init__(self, model: FusionModel, study: Callable[[], Study | None]) -> None:
        self._model, self._study = model, study
        self._made: dict[int, Reference | None] = {}

    def __call__(self) -> Reference | None:
        if (updates := int(self._model.optimizer.iterations.numpy())) not in self._made:
            study = self._study()
            self._made = {updates: study.settled(None) if study else None}
        return self._made[updates]
