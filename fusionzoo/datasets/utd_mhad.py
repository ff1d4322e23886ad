"""UTD-MHAD (Chen, Jafari and Kehtarnavaz, 2015): `a<action>_s<subject>_t<trial>_<stream>`."""

from pathlib import Path
from typing import Any

from fusionzoo.datasets.search import find

ACTIONS = (
    "swipe_left", "swipe_right", "wave", "clap", "throw", "arm_cross", "basketball_shoot",
    "draw_x", "draw_circle_clockwise", "draw_circle_counter_clockwise", "draw_triangle", "bowling",
    "boxing", "baseball_swing", "tennis_swing", "arm_curl", "tennis_serve", "push", "knock",
    "catch", "pickup_throw", "jog", "walk", "sit_to_stand", "stand_to_sit", "lunge", "squat",
)  # fmt: skip
STREAMS = {"color": "rgb", "depth": "depth", "skeleton": "skeleton", "inertial": "inertial"}


def rows(root: Path) -> list[dict[str, Any]]:
    """A row a recording. Odd subjects train and even ones test, as in the data set's paper."""
    pattern = r"a([1-9]|1\d|2[0-7])_s(\d+)_t(\d+)_(color|depth|skeleton|inertial)\.(?:mat|avi|mp4)"
    recordings: dict[tuple[int, ...], dict[str, Path]] = {}
    for found, path in find(root, pattern, example="a1_s1_t1_skeleton.mat"):
        recordings.setdefault(tuple(map(int, found.groups()[:3])), {})[STREAMS[found[4]]] = path
    return [
        {
            "id": f"a{action}_s{subject}_t{trial}",
            **{stream: files.get(stream) for stream in STREAMS.values()},
            "label": ACTIONS[action - 1],
            "subject": subject,
            "split": "train" if subject % 2 else "test",
        }
        for (action, subject, trial), files in sorted(recordings.items())
    ]
