"""Spectra of windows of sound. Transforms are matrix products, which every export format runs."""

import math
from typing import Any

import numpy as np
from keras import ops

from fusionzoo.layers.base import PORTABLE, Float32, Tensor, traced_for
from fusionzoo.layers.masking import flatten_steps, log_of

HOP_SECONDS = 0.01
# Least-squares slope and curvature over five frames.
SLOPE, CURVATURE = np.array([-2, -1, 0, 1, 2]) / 10, np.array([2, -1, -2, -1, 2]) / 7


def mel_bands(rate: int, length: int, bands: int) -> np.ndarray:
    """Triangular filters, even on the HTK mel scale, for a transform of `length` samples."""

    def mel(hertz: Any) -> Any:
        return 2595 * np.log10(1 + hertz / 700)

    edges = 700 * (10 ** (np.linspace(0, mel(rate / 2), bands + 2) / 2595) - 1)
    hertz = np.fft.rfftfreq(length, 1 / rate)[:, None]
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    return np.maximum(0, np.minimum(rising, falling)).astype(np.float32)


def _mel_power(layer: Any, windows: Tensor, starts: np.ndarray, taper: np.ndarray) -> Tensor:
    """(batch, time, frames, bands), for the frames that begin at `starts`."""
    length, rate, bands = len(taper), layer.sample_rate, layer.bands
    if length < windows.shape[-1]:
        windows = ops.stack([windows[..., start : start + length] for start in starts.tolist()], 2)
    waves = np.fft.rfft(np.diag(taper))
    basis = np.concatenate([waves.real, waves.imag], -1).astype(np.float32)
    power = ops.square(ops.matmul(ops.reshape(windows, (-1, length)), _exact(basis, windows)))
    power = ops.matmul(power, _exact(np.tile(mel_bands(rate, length, bands), (2, 1)), windows))
    return ops.reshape(power, (-1, ops.shape(windows)[1], len(starts), bands))


def _exact(matrix: np.ndarray, batch: Tensor) -> Tensor:
    """LiteRT would quantise a constant, and 8 bits lose the quiet bands beside a loud one."""
    if not traced_for(PORTABLE):
        return matrix
    return matrix * ops.minimum(ops.cast(ops.shape(batch)[0], "float32"), 1.0)


def _hops(samples: int, length: int, rate: int) -> np.ndarray:
    return np.arange(0, samples - length + 1, round(HOP_SECONDS * rate))


def _decibels(power: Tensor) -> Tensor:
    # Added where librosa takes a maximum, so that NaN stays NaN in every runtime.
    return 10 / math.log(10) * log_of(power + 1e-10)


class LogMel(Float32):
    """The log-mel spectrum of each window of sound: the mean power of 25 ms Hann frames."""

    sample_rate: int
    bands: int = 40

    def call(self, windows: Tensor) -> Tensor:
        samples = windows.shape[-1]
        length = min(samples, round(0.025 * self.sample_rate))
        count = math.ceil((samples - length) / (length / 2)) + 1
        starts = np.linspace(0, samples - length, count).astype(int)
        power = _mel_power(self, windows, starts, np.hanning(length + 1)[:-1])
        return log_of(ops.mean(power, 2) + 1e-5)


class Spectrogram(Float32):
    """Each window as a picture (bands, frames, 1) in decibels: 64 ms Hann frames, 10 ms apart."""

    sample_rate: int
    bands: int = 128

    def call(self, windows: Tensor) -> Tensor:
        length = min(windows.shape[-1], round(0.064 * self.sample_rate))
        starts = _hops(windows.shape[-1], length, self.sample_rate)
        power = _mel_power(self, windows, starts, np.hanning(length + 1)[:-1])
        return ops.expand_dims(ops.transpose(_decibels(power), (0, 1, 3, 2)), -1)


class MFCC(Float32):
    """13 cepstral coefficients, their slopes and their curvatures, of each window's middle five
    frames: 195 values. Frames are 20 ms of Hamming, 10 ms apart.

    The slopes need a window of 0.1 s. In a shorter one, the outer frames are repeated.
    """

    sample_rate: int
    bands: int = 26

    def call(self, windows: Tensor, training: bool = False) -> Tensor:
        length = min(windows.shape[-1], round(0.02 * self.sample_rate))
        starts = _hops(windows.shape[-1], length, self.sample_rate)
        if length < windows.shape[-1]:
            starts = starts[np.clip(len(starts) // 2 + np.arange(-4, 5), 0, len(starts) - 1)]
        power = _mel_power(self, windows, starts, np.hamming(length + 1)[:-1])
        cosines = np.cos(np.pi * np.outer(np.arange(self.bands) + 0.5, np.arange(13)) / self.bands)
        cosines /= np.linalg.norm(cosines, axis=0)
        taps = [
            np.roll(np.pad(row, (0, 4)), at)
            for at in range(5)
            for row in (np.eye(5)[2], SLOPE, CURVATURE)
        ]
        over_time = np.transpose(taps) if len(starts) > 1 else np.sum(taps, 1)[None]
        if training:
            # A repeated frame has no slope but rounding, which `Standardize` learns to magnify.
            # Only in training, so that stored models that did learn it keep their answers.
            over_time *= np.abs((starts[:, None] == starts) @ over_time).max(0) > 1e-9
        basis = np.kron(over_time, cosines).astype(np.float32)
        return ops.matmul(flatten_steps(_decibels(power)), basis)
