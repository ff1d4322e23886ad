"""Keras layers. Sequences travel as `[values, mask]`, with zeros at missing steps.

Stored models are made of these layers: a change to what one computes needs a new option.
"""

from fusionzoo.layers.clips import AsOneStep, BackboneInput, EachFrame, MotionCrop, Recomputed
from fusionzoo.layers.combination import Combination
from fusionzoo.layers.convolution import FlattenSteps, FrameConv, StackSteps, TimeConv
from fusionzoo.layers.features import FrameFeatures, LogMel, Pose, Presence, WithVelocity
from fusionzoo.layers.fusion import Summary, SumStreams
from fusionzoo.layers.normalization import BatchNorm, Standardize
from fusionzoo.layers.recurrent import LSTM
from fusionzoo.layers.stitch import CrossStitch
from fusionzoo.layers.winograd import Conv3D

__all__ = [
    "LSTM",
    "AsOneStep",
    "BackboneInput",
    "BatchNorm",
    "Combination",
    "Conv3D",
    "CrossStitch",
    "EachFrame",
    "FlattenSteps",
    "FrameConv",
    "FrameFeatures",
    "LogMel",
    "MotionCrop",
    "Pose",
    "Presence",
    "Recomputed",
    "StackSteps",
    "Standardize",
    "SumStreams",
    "Summary",
    "TimeConv",
    "WithVelocity",
]
