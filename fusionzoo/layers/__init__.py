"""Keras layers. Sequences travel as `[values, mask]`, with zeros at missing steps.

Stored models are made of these layers: a change to what one computes needs a new option.
"""

from fusionzoo.layers.combination import Combination
from fusionzoo.layers.convolution import FlattenSteps, FrameConv, StackSteps, TimeConv
from fusionzoo.layers.features import FrameFeatures, LogMel, Pose, Presence, WithVelocity
from fusionzoo.layers.fusion import Summary, SumStreams
from fusionzoo.layers.normalization import BatchNorm, Standardize
from fusionzoo.layers.recurrent import LSTM

__all__ = [
    "LSTM",
    "BatchNorm",
    "Combination",
    "FlattenSteps",
    "FrameConv",
    "FrameFeatures",
    "LogMel",
    "Pose",
    "Presence",
    "StackSteps",
    "Standardize",
    "SumStreams",
    "Summary",
    "TimeConv",
    "WithVelocity",
]
