"""A `MultimodalSequence` as Keras's own `fit`, `evaluate` and `predict` should get it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fusionzoo.diagnose.leaks import audit, judged
from fusionzoo.errors import SpecError
from fusionzoo.kinds import from_scratch
from fusionzoo.layers.base import on_tensorflow
from fusionzoo.models.familiarity.fitting import Study
from fusionzoo.models.familiarity.keeping import Pending, evidence_of, studied
from fusionzoo.models.familiarity.noting import ignore_telltales, take_note
from fusionzoo.models.familiarity.showing import Shown, shown_from, shown_from_keras
from fusionzoo.models.frozen import Frozen
from fusionzoo.models.probes import MOST_ROWS, Probes
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.loader import Loader
from fusionzoo.pipeline.sequence import MultimodalSequence
from fusionzoo.provenance import Training
from fusionzoo.spec import Spec

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel


def _spec_for(data: MultimodalSequence, spec: Spec) -> Spec:
    """The data's own, unless the model was built from it and left its pretrained parts out."""
    own = data.spec
    if any(own.streams.get(name) != stream for name, stream in spec.streams.items()):
        own = from_scratch(own)
    kept = [name for name, each in own.streams.items() if name in spec.streams or not each.source]
    return own.select(kept or own.streams)


def check_spec(data: MultimodalSequence, spec: Spec) -> None:
    """Data for another spec can have the right shapes and still mean other classes."""
    streams = _spec_for(data, spec).ordered_like(spec.streams).streams
    differing = [name for name, kind in spec.streams.items() if streams.get(name) != kind]
    fields = ("classes", "steps", "rate", "task")
    differing += [name for name in fields if getattr(data.spec, name) != getattr(spec, name)]
    if differing:
        raise SpecError(
            f"the data and the model differ in: {', '.join(differing)}. Read the data with "
            "fz.MultimodalSequence(manifest, model.spec)."
        )


def _for_model(data: MultimodalSequence, spec: Spec, **settings: Any) -> MultimodalSequence:
    ordered, loader = _spec_for(data, spec).ordered_like(spec.streams), data.batches.loader
    if ordered.to_dict() != data.spec.to_dict():
        loader = Loader(ordered, loader.cache)
    return data.like(replace(data.batches, loader=loader, **settings), data.epoch)


def fit(model: FusionModel, call: dict[str, Any], stock: Callable[..., Any]) -> Any:
    """Keras's `stock` method on the arguments of the `call`, with all that a model notes."""
    given, val, own = call.get("x"), call.get("validation_data"), model.blueprint
    if not isinstance(given, MultimodalSequence):
        call["validation_data"] = to_answer(val, model.spec)
        own.provenance = own.provenance.having_seen(None)
        shown = partial(shown_from_keras, given, call.get("y"), call.get("validation_split") or 0.0)
        pending = partial(Pending, model, lambda: studied(model, model, shown()))
        model.keep(pending())
        Probes(model).fit_on(model, partial(shown, most=MOST_ROWS))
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
    probes = Probes(
        model, set(split.train).difference(contents.new_to(own.provenance, split.train))
    )
    own.provenance = own.provenance.having_seen(contents.pieces(split.train))
    # A subclass may change the frames, and other validation data has no rows to look up.
    are_ours = all(_is_plain(each) for each in (given, val) if each is not None)
    frozen = Frozen(model, data.batches.loader, data.mirror, cut=are_ours)

    def shown_of(batches: Batches, augment: bool = False) -> Iterator[Shown]:
        return shown_from(batches, frozen.reading(replace(batches, augment=augment)), augment)

    def study() -> Study | None:
        return studied(model, frozen.head, shown_of(data.batches, model.recipe.augment))

    model.keep(Pending(model, study))
    probes.fit(frozen, data.batches)
    call |= {"x": fed(data.like(frozen.reading(data.batches), data.epoch)), "shuffle": False}
    call["validation_data"] = to_answer(val, model.spec, behind=frozen)
    history = frozen.fit(call) if frozen.cuts else stock(**call)
    if len(model.frozen_backbones()) < len(model.backbones):  # their features have changed
        probes.fit(frozen, data.batches)
    given.epoch += len(history.epoch)
    own.record(replace(Training.on(data.rows, data.seed, said), epochs=len(history.epoch)))
    # Now, while the files are sure to be there.
    found, evidence = study(), None
    held = contents.new_to(own.provenance, split.val)
    if held and isinstance(val, MultimodalSequence):
        batches = _for_model(val, model.spec, rows=held).batches
        evidence = evidence_of(model, found, frozen.head, shown_of(batches))
    model.keep(found.settled(evidence) if found else None)
    return history


def _is_plain(data: Any) -> bool:
    return getattr(type(data), "__getitem__", None) is MultimodalSequence.__getitem__


def to_answer(data: Any, spec: Spec, scored: bool = True, behind: Frozen | None = None) -> Any:
    """In order and unaugmented. Other data than a sequence passes as it is."""
    if not isinstance(data, MultimodalSequence):
        return data
    if scored:
        check_spec(data, spec)
    data = _for_model(data, spec, shuffle=False, augment=False, one_length=not scored)
    return fed(data.like(behind.reading(data.batches), data.epoch) if behind else data)


def fed(data: MultimodalSequence) -> Any:
    """Keras fixes a sequence's shapes by its first two batches, where a dataset states them."""
    if not data.spec.rate or not on_tensorflow():
        return data
    data.preload()
    return data.to_dataset()
