"""The `Video` struct in ChaLearn 2013's `Sample*_data.mat` files."""

from typing import Any

import numpy as np


def holds_skeletons(variables: dict[str, Any]) -> bool:
    return isinstance(variables.get("Video"), dict) and "Frames" in variables["Video"]


def _listed(structs: Any) -> list[dict[str, Any]]:
    # A MATLAB array of one struct loads as that struct.
    return [structs] if isinstance(structs, dict) else list(structs)


def skeletons(variables: dict[str, Any]) -> tuple[np.ndarray, float]:
    """Joint positions in metres, (frames, 20, 3), and the frame rate."""
    video = variables["Video"]
    joints = [frame["Skeleton"]["WorldPosition"] for frame in _listed(video["Frames"])]
    return np.array(joints, np.float32), float(video["FrameRate"])


def gestures(variables: dict[str, Any]) -> list[tuple[str, float, float]]:
    """Each labelled gesture, with its start and end in seconds."""
    video = variables["Video"]
    rate = float(video["FrameRate"])
    return [
        (str(label["Name"]), (int(label["Begin"]) - 1) / rate, int(label["End"]) / rate)
        for label in _listed(video.get("Labels", []))
    ]
