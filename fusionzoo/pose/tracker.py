"""Follows one person from frame to frame."""

from typing import NamedTuple

import cv2
import numpy as np

from fusionzoo.pose.networks import networks

JOINTS, DETECTOR_SIDE, LANDMARK_SIDE = 33, 224, 256
# The detector's maps: cells along a side, and guesses in each cell.
MAPS = ((28, 2), (14, 2), (7, 6))
MARGIN, SURE = 1.25, 0.5
# The person is looked at again if they have moved or turned by this share of their region.
STALE = 0.25
# The detector looks for faces that are upright and not too small. While it finds none, each frame
# is tried another way: turned, or its middle alone. These are factors of the whole frame's edge.
VIEWS = (1, -1, 0.55, 1, 1j, -0.55, 1, -1j)
# Low, since the other network has the last word on whether someone is there.
LEAST_LOG_ODDS = -1.5


def _anchors() -> np.ndarray:
    cells = ((np.indices((n, n)).reshape(2, -1).T[:, ::-1] + 0.5) / n for n, _ in MAPS)
    return np.concatenate([np.repeat(own, k, 0) for own, (_, k) in zip(cells, MAPS, strict=True)])


ANCHORS = _anchors() * DETECTOR_SIDE


class Region(NamedTuple):
    """A turned square. Places in a frame are complex numbers, x + iy in pixels, and `across` is
    the square's top edge from left to right.
    """

    centre: complex
    across: complex

    @classmethod
    def around(cls, hips: complex, top: complex) -> Region:
        """Upright for a person, from their hips and a point above their head."""
        return cls(hips, 2j * MARGIN * (top - hips))

    def places(self, points: np.ndarray, side: int) -> np.ndarray:
        """In the frame, for (x, y) in a picture of this region."""
        return np.asarray(self.centre + self.across * (points @ (1, 1j) / side - 0.5 - 0.5j))

    def picture(self, frame: np.ndarray, side: int, border: int) -> np.ndarray:
        """From 0 to 1."""
        pixel = self.across / side
        first = self.centre - self.across * (0.5 + 0.5j) + (pixel - 1) * (0.5 + 0.5j)
        matrix = [[pixel.real, -pixel.imag, first.real], [pixel.imag, pixel.real, first.imag]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(frame, np.array(matrix), (side, side), None, flags, border)
        return np.multiply(pixels, 1 / 255, dtype=np.float32)

    def distance(self, other: Region) -> float:
        return (abs(other.centre - self.centre) + abs(other.across - self.across) / 2) / abs(
            self.across
        )


class Body(NamedTuple):
    """`joints` are in metres from between the hips, with y down. `places` are in the frame, and
    `seen` says which of them show there.
    """

    joints: np.ndarray
    places: np.ndarray
    seen: np.ndarray
    region: Region


class Tracker:
    """It starts with the most prominent person, and after losing them takes the nearest."""

    def __init__(self) -> None:
        self._detector, self._landmarks = networks()
        self._last: Region | None = None
        self._misses = 0

    def __call__(self, frame: np.ndarray) -> Body | None:
        """For the next RGB frame, or None if it shows nobody."""
        frame = np.ascontiguousarray(frame)
        body = self._body(frame, self._last) if self._last and not self._misses else None
        if body is None and (region := self._detected(frame)):
            body = self._body(frame, region)
        self._last, self._misses = (body.region, 0) if body else (self._last, self._misses + 1)
        return body

    def _body(self, frame: np.ndarray, region: Region, may_retry: bool = True) -> Body | None:
        marks, presence, world = self._landmarks(
            region.picture(frame, LANDMARK_SIDE, cv2.BORDER_REPLICATE)
        )
        marks, world = marks.reshape(-1, 5), world.reshape(-1, 3)[:JOINTS]
        places = region.places(marks[:, :2], LANDMARK_SIDE)
        next_region = Region.around(*places[JOINTS : JOINTS + 2])
        if not (presence.item() > SURE and abs(next_region.across) > 1):
            return None
        if may_retry and region.distance(next_region) > STALE:
            return self._body(frame, next_region, may_retry=False)
        turned = world[:, :2] @ (1, 1j) * region.across / abs(region.across)
        joints = np.stack([turned.real, turned.imag, world[:, 2]], 1).astype(np.float32)
        x, y = places[:JOINTS].real / frame.shape[1], places[:JOINTS].imag / frame.shape[0]
        seen = (marks[:JOINTS, 3] > 0) & (np.minimum(x, y) > 0) & (np.maximum(x, y) < 1)
        return Body(joints, places[:JOINTS], seen, next_region)

    def _detected(self, frame: np.ndarray) -> Region | None:
        height, width = frame.shape[:2]
        view = VIEWS[self._misses % len(VIEWS)]
        whole = Region(complex(width, height) / 2, max(height, width) * complex(view))
        guesses, odds = self._detector(
            2 * whole.picture(frame, DETECTOR_SIDE, cv2.BORDER_CONSTANT) - 1
        )
        if not (found := np.flatnonzero(odds > LEAST_LOG_ODDS)).size:
            return None
        points = guesses[0, found, 4:8].reshape(-1, 2, 2) + ANCHORS[found, None]
        places, chances = whole.places(points, DETECTOR_SIDE), 1 / (1 + np.exp(-odds.flat[found]))
        regions = [Region.around(*each) for each in places]
        if self._last:
            best = min(regions, key=self._last.distance)
        else:
            best = regions[np.argmax(chances * np.abs(places[:, 1] - places[:, 0]))]
        is_same = np.array([best.distance(each) < STALE for each in regions])
        return Region.around(*np.average(places, 0, chances * is_same))
