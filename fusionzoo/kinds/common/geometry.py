"""Spatial preparation of a frame: registration to another camera, the crop region, the size."""

import math
from typing import Any

import cv2
import numpy as np

from fusionzoo.errors import SpecError
from fusionzoo.streams import Frames

MOST_SQUASH = 1.35  # lets 16:9 fill 4:3


def homography(
    points: Any, reference_points: Any, size: tuple[int, int], reference_size: tuple[int, int]
) -> tuple[tuple[float, ...], ...]:
    """The `homography=` that registers one camera to another.

        fz.Depth(homography=fz.homography(in_depth, in_colour, (240, 320), (480, 640)))

    Give four or more matching (x, y) pixels of each camera, and each camera's (height, width).
    The result works on fractions of a frame, so it holds at any resolution.
    """
    own, other = (np.asarray(given, np.float64) for given in (points, reference_points))
    if own.shape != other.shape or own.shape[1:] != (2,) or len(own) < 4:
        raise SpecError(
            f"give 4 or more (x, y) points of each camera, not {own.shape} and {other.shape}."
        )
    own, other = (own + 0.5) / size[::-1], (other + 0.5) / reference_size[::-1]
    matrix = cv2.findHomography(own, other)[0]
    if matrix is None or np.linalg.cond(matrix) > 1e6:
        raise SpecError("the points lie on one line or repeat. Spread them over the frame.")
    return tuple(tuple(row) for row in matrix.tolist())


def _to_region(stream: Frames) -> np.ndarray:
    """From fractions of the stream's frame to fractions of its crop region."""
    left, top, right, bottom = stream.crop or (0, 0, 1, 1)
    region = np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])
    return np.linalg.inv(region) @ np.array(stream.homography or np.eye(3))


def working_size(stream: Frames) -> tuple[int, int]:
    """The size of a whole frame at which its region has about as many pixels as it ends with."""
    left, top, right, bottom = stream.crop or (0, 0, 1, 1)
    zoom = 1.0
    if stream.homography:
        matrix = np.array(stream.homography)
        zoom = math.sqrt(abs(np.linalg.det(matrix) / (matrix[2] @ (0.5, 0.5, 1)) ** 3))
    height, width = zoom * np.array(stream.resized) / (bottom - top, right - left)
    return max(1, round(height)), max(1, round(width))


def _to_pixels(height: int, width: int) -> np.ndarray:
    return np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])


def fit_frame(frame: np.ndarray, stream: Frames, exact: bool = False) -> np.ndarray:
    """A whole frame, registered, cut to the stream's region and scaled to its `resize`.

    If `exact`, no two pixels are blended.
    """
    frame = np.ascontiguousarray(frame)
    if stream.crop is None and stream.homography is None:
        frame = _with_bars(frame, stream.resized) if stream.encoder else frame
        return _scaled(frame, stream.resized, exact)
    if not exact:
        height, width = working_size(stream)
        frame = _scaled(frame, (min(height, frame.shape[0]), min(width, frame.shape[1])), exact)
    matrix = _to_pixels(*stream.resized) @ _to_region(stream)
    return cv2.warpPerspective(
        frame,
        matrix @ np.linalg.inv(_to_pixels(*frame.shape[:2])),
        stream.resized[::-1],
        flags=cv2.INTER_NEAREST if exact else cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_CONSTANT if stream.homography else cv2.BORDER_REPLICATE,
    )


def _with_bars(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """So that a phone held upright shows an encoder no squashed people."""
    height, width = frame.shape[:2]
    ratio = size[1] / size[0]
    extras = width / ratio / MOST_SQUASH - height, height * ratio / MOST_SQUASH - width
    rows, columns = (max(0, round(extra / 2)) for extra in extras)
    return cv2.copyMakeBorder(frame, rows, rows, columns, columns, cv2.BORDER_CONSTANT)


def _scaled(frame: np.ndarray, size: tuple[int, int], exact: bool) -> np.ndarray:
    if frame.shape[:2] == size:
        return frame
    shrinking = frame.shape[0] * frame.shape[1] > size[0] * size[1]
    smooth = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(frame, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT if exact else smooth)
