"""The GeThR-Net paper's three configurations (sections 4.2 and 4.4), by data set."""

from dataclasses import dataclass
from typing import Any

from fusionzoo.errors import refuse_unknown
from fusionzoo.pipeline.sequence import MultimodalSequence
from fusionzoo.spec import select_names, stream_options

PICTURES = {"size": 224, "resize": [256, 340]}
VIDEO, FLOW = {"kind": "video", **PICTURES}, {"kind": "flow", "stack": 10, **PICTURES}


@dataclass(frozen=True)
class Configuration:
    """`spec` is all of a spec but its classes. The paper does not give the 30 steps."""

    spec: dict[str, Any]
    units: int
    skeleton_units: int
    fusion_units: int
    joint_units: int


def _sound(samples: int) -> dict[str, Any]:
    return {"kind": "audio", "samples": samples, "multiple": 1}


UCF = {"video": VIDEO, "flow": FLOW}
CCV = {**UCF, "audio": _sound(16000)}
CHALEARN = {"audio": _sound(1600), "skeleton": {"kind": "skeleton", "multiple": 1}}
CONFIGURATIONS = {
    "ucf101": Configuration({"steps": 30, "streams": UCF}, 576, 576, 768, 448),
    "ccv": Configuration({"steps": 30, "task": "multi", "streams": CCV}, 512, 512, 896, 640),
    "chalearn2013": Configuration(
        {"rate": 20, "task": "continuous", "streams": CHALEARN}, 192, 256, 384, 256
    ),
}


def paper_data(name: str, manifest: Any, **options: Any) -> MultimodalSequence:
    """A data set's manifest, read as the paper's configuration of that name needs it.

        data = fz.paper_data("ucf101", "ucf101.csv")
        fz.fit(fz.build_gethr(data.spec, recipe="ucf101"), data)

    `spec` overrides parts of it. The other options are those of `MultimodalSequence`.
    """
    refuse_unknown("configuration", CONFIGURATIONS, name)
    paper, own = CONFIGURATIONS[name].spec, dict(options.pop("spec", None) or {})
    changes = stream_options(own.pop("streams", {}))
    wanted = select_names(options.pop("streams", None) or paper["streams"], paper["streams"])
    streams = {key: {**paper["streams"][key], **changes.get(key, {})} for key in wanted}
    for key, change in changes.items():
        if key in streams and "size" in change and "resize" not in change:
            streams[key].pop("resize", None)
    dropped = ("steps", "rate") if own.keys() & {"steps", "rate"} else ()
    spec = {key: paper[key] for key in paper if key not in dropped} | own | {"streams": streams}
    options["pretrained"] = False  # the paper has its own extractors
    return MultimodalSequence(manifest, spec, streams=wanted, **options)
