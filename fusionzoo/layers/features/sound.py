"""Spectra of windows of sound. Transforms are matrix products, which every export format runs."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from fusionzoo.layers.base import PORTABLE, Float32, Tensor, traced_for
from fusionzoo.layers.masking import flatten_steps, log_of, spread

HOP_SECONDS = 0.01
# Least-squares slope and curvature over five frames.
SLOPE, CURVATURE = np.array([-2, -1, 0, 1, 2]) / 10, np.array([2, -1, -2, -1, 2]) / 7


def mel_bands(rate: int, length: int, bands: int) -> np.ndarray:
    """Triangular filters, even on the HTK mel scale, for a transform of `length` samples."""

    def mel(hertz: Any) -> Any:
        return 2595 * np.log10(1 + hertz / 700)

    edges = 700 * (10 ** (np.linspace(0, mel(rate / 2), bands + 2) / 2595) - 1)
    return _triangles(edges, rate, length)


def _triangles(edges: np.ndarray, rate: int, length: int) -> np.ndarray:
    hertz = np.fft.rfftfreq(length, 1 / rate)[:, None]
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    return np.maximum(0, np.minimum(rising, falling)).astype(np.float32)


def _mel_power(layer: Any, windows: Tensor, starts: np.ndarray, taper: np.ndarray) -> Tensor:
    """(batch, time, frames, bands), for the frames that begin at `starts`."""
    length, rate, bands = len(taper), layer.sample_rate, layer.bands
    if length < windows.shape[-1]:
        windows = ops.stack([windows[..., start : start + length] for start in starts.tolist()], 2)
    power = _band_power(ops.reshape(windows, (-1, length)), taper, mel_bands(rate, length, bands))
    return ops.reshape(power, (-1, ops.shape(windows)[1], len(starts), bands))


def _band_power(frames: Tensor, taper: np.ndarray, bands: np.ndarray) -> Tensor:
    waves = np.fft.rfft(np.diag(taper))
    basis = np.concatenate([waves.real, waves.imag], -1).astype(np.float32)
    power = ops.square(ops.matmul(frames, _exact(basis, frames)))
    return ops.matmul(power, _exact(np.tile(bands, (2, 1)), frames))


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


class ShortWindows(Float32):
    """Each long window as `count` short ones. Those that hold only its padding are missing."""

    count: int

    def call(self, windows: Tensor) -> Tensor:
        shape = self.compute_output_shape(windows.shape)
        short = ops.reshape(windows[:, :, : self.count * shape[2]], (-1, *shape[1:]))
        is_first = (np.arange(shape[1]) % self.count == 0)[:, None]
        is_sound = ops.max(ops.abs(short), -1, keepdims=True) + ops.cast(is_first, "float32") > 0
        return ops.where(is_sound, short, float("nan"))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], shape[1] * self.count, shape[2] // self.count)


class WhisperMel(Float32):
    """Whisper's spectrogram of (batch, samples) at 16 kHz, and which of its frames, and which of
    every second frame, lie before the zeros at the end.
    """

    LENGTH, HOP, BANDS = 400, 160, 80

    def call(self, sound: Tensor) -> list[Tensor]:
        count, half = sound.shape[1] // self.HOP, self.LENGTH // 2
        mirrored = ops.pad(sound, [(0, 0), (half, half)], "reflect")
        hops = ops.pad(mirrored, [(0, 0), (0, self.HOP)])[:, : (count + 2) * self.HOP]
        hops = ops.reshape(hops, (-1, count + 2, self.HOP))
        frames = ops.concatenate([hops[:, at : at + count] for at in range(3)], -1)
        frames = ops.reshape(frames[:, :, : self.LENGTH], (-1, self.LENGTH))
        power = _band_power(frames, np.hanning(self.LENGTH + 1)[:-1], self._bands())
        levels = ops.reshape(ops.log(ops.maximum(power, 1e-10)), (-1, count, self.BANDS))
        levels = ops.maximum(levels, ops.max(levels, (1, 2), keepdims=True) - 8 * math.log(10))

        own = ops.reshape(sound[:, : count * self.HOP], (-1, count, self.HOP))
        places = ops.arange(count, dtype="float32")
        last = ops.max(ops.where(ops.max(ops.abs(own), -1) > 0, places, 0.0), 1, keepdims=True)
        present = last >= places
        scaled = (levels / math.log(10) + 4) / 4 * spread(present, levels)
        return [scaled, present, last >= places[::2]]

    def _bands(self) -> np.ndarray:
        """Of equal area, on Slaney's scale: even up to 1 kHz, and logarithmic above."""
        growth = math.log(6.4) / 27
        mels = np.linspace(0, 15 + math.log(8) / growth, self.BANDS + 2)
        edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(growth * (mels - 15)))
        return _triangles(edges, 16000, self.LENGTH) * (2 / (edges[2:] - edges[:-2])).astype("f4")

    def compute_output_spec(self, sound: Tensor) -> list[Tensor]:
        batch, count = sound.shape[0], sound.shape[1] // self.HOP
        masks = (keras.KerasTensor((batch, n), "bool") for n in (count, math.ceil(count / 2)))
        return [keras.KerasTensor((batch, count, self.BANDS)), *masks]
