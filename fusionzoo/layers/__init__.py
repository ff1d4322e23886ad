"""Keras layers. Sequences travel as `[values, mask]`, with zeros at missing steps.

Stored models are made of these layers: a change to what one computes needs a new option.
"""

from fusionzoo.layers import transformer
from fusionzoo.layers.combination import Combination
from fusionzoo.layers.features.bodies import Body, Facing, Lines, Speeds
from fusionzoo.layers.features.clips import (
    Absent,
    AsOneStep,
    BackboneInput,
    EachFrame,
    MotionCrop,
    Recomputed,
)
from fusionzoo.layers.features.descriptors import (
    Correlations,
    LevelAndSwing,
    Measured,
    RandomKernels,
    Statistics,
)
from fusionzoo.layers.features.foreign import Foreign
from fusionzoo.layers.features.sound import MFCC, LogMel, ShortWindows, Spectrogram
from fusionzoo.layers.features.steps import (
    Filled,
    FrameFeatures,
    JointPairs,
    Pose,
    Presence,
    WithVelocity,
    picture_outline,
)
from fusionzoo.layers.features.summaries import Movement, TokenSummary, Unfold
from fusionzoo.layers.features.triples import EachTriple, Unitless, WithInvariants
from fusionzoo.layers.fusion import CrossStitch, HideStreams, SumStreams
from fusionzoo.layers.probe import Probe
from fusionzoo.layers.sequences.convolution import (
    FlattenSteps,
    FrameConv,
    Paced,
    StackSteps,
    TimeConv,
)
from fusionzoo.layers.sequences.normalization import BatchNorm, Standardize
from fusionzoo.layers.sequences.recurrent import LSTM
from fusionzoo.layers.sequences.summary import Summary, Surroundings
from fusionzoo.layers.winograd import Conv3D
