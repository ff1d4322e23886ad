"""A `MultimodalSequence` as Keras's own `fit`, `evaluate` and `predict` should get it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fusionzoo.diagnose.leaks import audit, judged
from fusionzoo.errors import SpecError
from fusionzoo.layers.base import on_tensorflow
from fusionzoo.models.familiarity.fitting import Study
from fusionzoo.models.familiarity.keeping import Pending, evidence_of, studied
from fusionzoo.models.familiarity.noting import ignore_telltales, take_note
from fusionzoo.models.familiarity.showing import shown_from, shown_from_keras
from fusionzoo.pipeline.loader import Loader
from fusionzoo.pipeline.sequence import MultimodalSequence
from fusionzoo.provenance import Training
from fusionzoo.spec import Spec

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel


def check_spec(data: MultimodalSequence, spec: Spec) -> None:
    """Data for another spec can have the right shapes and still mean other classes."""
    differing = [name for name, kind in spec.streams.items() if data.spec.streams.get(name) != kind]
    fields = ("classes", "steps", "rate", "task")
    differing += [name for name in fields if getattr(data.spec, name) != getattr(spec, name)]
    if differing:
        raise SpecError(
            f"the data and the model differ in: {', '.join(differing)}. Read the data with "
            "fz.MultimodalSequence(manifest, model.spec)."
        )


def _for_model(data: MultimodalSequence, spec: Spec, **settings: Any) -> MultimodalSequence:
    ordered, loader = data.spec.ordered_like(spec.streams), data.batches.loader
    if ordered.to_dict() != data.spec.to_dict():
        loader = Loader(ordered, loader.cache)
    return data.like(replace(data.batches, loader=loader, **settings), data.epoch)


def fit(model: FusionModel, call: dict[str, Any], stock: Callable[..., Any]) -> Any:
    """Keras's `stock` method on the arguments of the `call`, with all that a model notes."""
    given, val, own = call.get("x"), call.get("validation_data"), model.blueprint
    call["validation_data"] = to_answer(val, model.spec)
    if not isinstance(given, MultimodalSequence):
        own.provenance = own.provenance.having_seen(None)
        shown = partial(shown_from_keras, given, call.get("y"))
        pending = partial(Pending, model, lambda: studied(model, model, shown()))
        model.keep(pending())
        history = stock(**call)
        model.keep(pending())  # anew, since a callback may have restored earlier weights
        own.record(Training(None, epochs=len(history.epoch)))
        return history
    check_spec(given, model.spec)
    split = given.roles.only(given.rows) if given.roles.subset == "all" else given.roles
    other = val.roles if isinstance(val, MultimodalSequence) else None
    split, contents, leaks = audit(split, other, _for_model(given, model.spec).batches.loader)
    # Keras would shuffle whole batches only, each of one class if the manifest is sorted.
    shuffle = call.get("shuffle", True) or given.shuffle
    data = _for_model(given, model.spec, rows=split.train, shuffle=shuffle)
    said = judged(leaks, allowed=False) + ignore_telltales(model, data.batches)
    take_note(model, data.batches)
    own.provenance = own.provenance.having_seen(contents.pieces(split.train))

    def study() -> Study | None:
        return studied(model, model, shown_from(data.batches, augment=model.recipe.augment))

    model.keep(Pending(model, study))
    history = stock(**call | {"x": fed(data), "shuffle": False})
    given.epoch += len(history.epoch)
    own.record(replace(Training.on(data.rows, data.seed, said), epochs=len(history.epoch)))
    # Now, while the files are sure to be there.
    found, evidence = study(), None
    held = contents.new_to(own.provenance, split.val)
    if held and isinstance(val, MultimodalSequence):
        batches = _for_model(val, model.spec, rows=held).batches
        evidence = evidence_of(model, found, model, shown_from(batches))
    model.keep(found.settled(evidence) if found else None)
    return history


def to_answer(data: Any, spec: Spec, scored: bool = True) -> Any:
    """In order and unaugmented. Other data than a sequence passes as it is."""
    if not isinstance(data, MultimodalSequence):
        return data
    if scored:
        check_spec(data, spec)
    return fed(_for_model(data, spec, shuffle=False, augment=False, one_length=not scored))


def fed(data: MultimodalSequence) -> Any:
    """Keras fixes a sequence's shapes by its first two batches, where a dataset states them."""
    if not data.spec.rate or not on_tensorflow():
        return data
    data.preload()
    return data.to_dataset()
