"""A decoder's frames as arrays, as a player would show them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from fusionzoo.readers.container import is_deep_grey
from fusionzoo.readers.source import check_resolution

type Convert = Callable[[Any], np.ndarray]

# FFmpeg's numbers for the transfer functions of ITU-R BT.2100, and for its primaries.
PQ, HLG, BT2020 = 16, 18, 9
# White paper in a high-range picture, which is full white in a standard one (ITU-R BT.2408).
WHITE_NITS, HLG_PEAK_NITS, HLG_GAMMA, DISPLAY_GAMMA = 203, 1000, 1.2, 2.4
LUMINANCE_2020 = np.array([0.2627, 0.6780, 0.0593], np.float32)
TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
# Light above this share of white is compressed, so that highlights keep some detail.
KNEE = 0.8


class _Upright:
    """Turns and flips frames by their track's display matrix, which the first frame shows."""

    matrix: np.ndarray | None = None

    def swaps_sides(self, frame: Any) -> bool:
        if self.matrix is None:
            stated = frame.side_data.get("DISPLAYMATRIX")
            full = np.eye(3) if stated is None else np.frombuffer(bytes(stated), np.int32)
            self.matrix = full.reshape(3, 3)[:2, :2].astype(float)
        return bool(abs(self.matrix[0, 1]) > abs(self.matrix[0, 0]))

    def __call__(self, frame: Any, pixels: np.ndarray) -> np.ndarray:
        pixels = pixels.swapaxes(0, 1) if self.swaps_sides(frame) else pixels
        assert self.matrix is not None
        across, down = (
            self.matrix[np.abs(own).argmax(), at] for at, own in enumerate(self.matrix.T)
        )
        return pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]


def picture_converter(channels: int, at_most: tuple[int, int], in_shape: bool = False) -> Convert:
    """Make upright 8-bit RGB or grey arrays, scaled down to at most (height, width). With
    `in_shape`, both sides are scaled alike, until one is that small.
    """
    scaler, upright = VideoReformatter(), _Upright()

    def convert(frame: Any) -> np.ndarray:
        check_resolution(frame.width, frame.height)
        height, width = at_most[::-1] if upright.swaps_sides(frame) else at_most
        is_high = frame.color_trc in (PQ, HLG)
        # Planes are twice as fast to scale to as packed RGB.
        form = "gbrp16le" if is_high else "gbrp" if channels == 3 else "gray"
        if in_shape:
            scale = max(width / frame.width, height / frame.height)
            width, height = round(scale * frame.width), round(scale * frame.height)
        size = min(width, frame.width), min(height, frame.height)
        scaled: Any = scaler.reformat(
            frame, *size, form, interpolation="AREA", dst_color_range="JPEG", threads=1
        )
        planes = [
            np.frombuffer(plane, "<u2" if is_high else "u1").reshape(plane.height, -1)[:, : size[0]]
            for plane in scaled.planes
        ]
        pixels = planes[0] if form == "gray" else cv2.merge([planes[2], planes[0], planes[1]])
        if is_high:
            pixels = _in_standard_range(pixels, frame)
            pixels = pixels if channels == 3 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return upright(frame, pixels)

    return convert


@cache
def _light_of(transfer: int) -> np.ndarray:
    """For each 16-bit code: nits for PQ, and the scene's light from 0 to 1 for HLG."""
    code = np.linspace(0, 1, 2**16)
    if transfer == PQ:
        root = code ** (1 / 78.84375)
        light = 1e4 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** 6.277395
    else:
        bright = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(code <= 0.5, code**2 / 3, bright)
    return light.astype(np.float32)


def _in_standard_range(codes: np.ndarray, frame: Any) -> np.ndarray:
    light = _light_of(int(frame.color_trc))[codes]
    if frame.color_trc == HLG:
        light *= HLG_PEAK_NITS * (light @ LUMINANCE_2020)[..., None] ** (HLG_GAMMA - 1)
    light /= WHITE_NITS
    if frame.color_primaries == BT2020:
        light = np.maximum(cv2.transform(light, TO_BT709), 0)
    light = np.minimum(light, KNEE) + (1 - KNEE) * np.tanh(np.maximum(light - KNEE, 0) / (1 - KNEE))
    return np.asarray(np.rint(255 * light ** (1 / DISPLAY_GAMMA)), np.uint8)


def depth_converter() -> Convert:
    """Make upright depth arrays at full size, since FFmpeg's scaling would blend in zeros."""
    scaler, upright = VideoReformatter(), _Upright()

    def convert(frame: Any) -> np.ndarray:
        counts = frame
        if not is_deep_grey(frame.format):
            counts = scaler.reformat(frame, format="gray", dst_color_range="JPEG", threads=1)
        return upright(frame, counts.to_ndarray())

    return convert
