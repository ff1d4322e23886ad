"""Converts joints from one named layout to another."""

import warnings
from collections import defaultdict

import numpy as np

from fusionzoo.streams import Skeleton

SIDES = ("left", "right")
ARM, LEG = ("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "foot")
KINECT_LIMBS = [(side, joint) for limb in (ARM, LEG) for side in SIDES for joint in limb]
# The hand's share of the forearm, where a layout ends at the wrist.
HAND = 0.25


def _paired(*joints: str) -> list[tuple[str, str]]:
    return [(side, joint) for joint in joints for side in SIDES]


# A joint is a part of the body, or a point on the line from the hips (0) to the shoulders (1).
type Joint = tuple[str, str] | float
HEAD = ("", "head")
JOINTS: dict[str, list[Joint]] = {
    "kinect1": [0.2, 0.38, 1.28, HEAD, *KINECT_LIMBS],
    "utd_mhad": [HEAD, 1.28, 0.38, 0.2, *KINECT_LIMBS],
    "kinect2": [0.0, 0.62, 1.25, HEAD, *KINECT_LIMBS, 1.09, *sorted(_paired("hand", "hand"))],
    "coco": [*[HEAD] * 5, *_paired(*ARM[:3], *LEG[:3])],
    "mediapipe": [*[HEAD] * 11, *_paired(*ARM, "hand", "hand", *LEG[:3], "heel", "foot")],
}
# These have a picture's axes, with y down. A Kinect has y up, and x the other way.
PICTURE_AXES = ("coco", "mediapipe")


def converted(values: np.ndarray, given: Skeleton, wanted: Skeleton) -> np.ndarray:
    """(time, joints, dims). Flat joints get a depth of 0."""
    values = np.asarray(values, np.float32)
    values = np.where(values.any((1, 2), keepdims=True), values, np.nan)  # as trackers see nobody
    if (given.layout in PICTURE_AXES) != (wanted.layout in PICTURE_AXES):
        values = values * np.array([-1, -1, 1][: given.dims], np.float32)
    values = np.concatenate([values, 0 * values[..., :1]], -1)[..., : wanted.dims]
    layout = str(given.layout)
    with warnings.catch_warnings(action="ignore"):  # a joint may be missing
        if layout == "kinect1" and _starts_at_the_head(values):
            layout = "utd_mhad"
        if layout == wanted.layout:
            return values
        parts = _parts(values, JOINTS[layout])
    hips, shoulders = (
        sum(parts[side, joint] for side in SIDES) / 2 for joint in ("hip", "shoulder")
    )
    return np.stack(
        [
            hips + joint * (shoulders - hips) if isinstance(joint, float) else parts[joint]
            for joint in JOINTS[str(wanted.layout)]
        ],
        1,
    )


def _parts(values: np.ndarray, joints: list[Joint]) -> dict[Joint, np.ndarray]:
    places = defaultdict(list)
    for place, joint in enumerate(joints):
        places[joint].append(place)
    parts = {joint: np.nanmean(values[:, own], 1) for joint, own in places.items()}
    for side in SIDES:
        wrist, ankle = parts[side, "wrist"], parts[side, "ankle"]
        parts.setdefault((side, "hand"), wrist + HAND * (wrist - parts[side, "elbow"]))
        parts.setdefault((side, "heel"), ankle)
        parts.setdefault((side, "foot"), ankle)
    return parts


def _starts_at_the_head(values: np.ndarray) -> bool:
    """Files of the first Kinect come in both orders."""
    distances = np.nanmean(np.linalg.norm(values[:, [0, 3]] - values[:, [12]], axis=-1), 0)
    return bool(distances[0] > distances[1])
