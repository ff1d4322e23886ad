"""DINOv2-small (Oquab et al., 2023) and Whisper-tiny's encoder (Radford et al., 2022)."""

from keras import layers

from fusionzoo.backbones.checkpoints import State, layer_name
from fusionzoo.backbones.registry import PATCHES, TIME, built_in
from fusionzoo.downloads import Checkpoint
from fusionzoo.errors import SpecError
from fusionzoo.layers import transformer
from fusionzoo.layers.base import Tensor
from fusionzoo.layers.features.sound import WhisperMel

WIDTH, HEADS, PATCH = 384, 6, 14
LVD_142M = Checkpoint(
    "lvd142m",
    "hf://facebook/dinov2-small",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    "Apache-2.0",
)
SPEECH = Checkpoint(
    "speech",
    "hf://openai/whisper-tiny",
    "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    "Apache-2.0",
)


@built_in(
    "dinov2_small", shape=(224, 224, 3), stages=("layernorm",), checkpoint=LVD_142M, tokens=PATCHES
)
def dinov2_small(x: Tensor, width: float, top: bool) -> Tensor:
    """The class token, and a token for each whole patch of 14 x 14 pixels."""
    _check("dinov2_small", width, top, min(x.shape[1:3]) >= PATCH, "pictures of 14 pixels or more")
    x = layers.Conv2D(WIDTH, PATCH, PATCH, name="embeddings_patch_embeddings_projection")(x)
    x = transformer.PatchTokens(37, name="embeddings")(x)
    for key in (f"encoder.layer.{index}" for index in range(12)):
        y = _norm(x, f"{key}.norm1", 1e-6)
        parts = [_dense(y, f"{key}.attention.attention.{n}") for n in ("query", "key", "value")]
        y = _dense(_attend(parts, key), f"{key}.attention.output.dense")
        x = _add(x, transformer.LayerScale(name=layer_name(f"{key}.layer_scale1"))(y), f"{key}.1")
        y = _feed_forward(_norm(x, f"{key}.norm2", 1e-6), f"{key}.mlp")
        x = _add(x, transformer.LayerScale(name=layer_name(f"{key}.layer_scale2"))(y), f"{key}.2")
    return _norm(x, "layernorm", 1e-6)


def _encoder_alone(state: State) -> tuple[State, None]:
    return {key.split("encoder.", 1)[1]: state[key] for key in state if "encoder." in key}, None


@built_in(
    "whisper_tiny",
    shape=(80000,),
    stages=("tokens",),
    kinds=("audio",),
    rate=16000,
    units="sound from -1 to 1",
    preprocessing=None,
    checkpoint=SPEECH,
    translate=_encoder_alone,
    tokens=TIME,
)
def whisper_tiny(x: Tensor, width: float, top: bool) -> Tensor:
    """A token every 20 ms: the stem's output and each of the four layers', side by side, since the
    early ones know sounds and the late ones words. Zeros at the end are padding, and give NaN.
    """
    fits = 400 <= x.shape[1] <= 480_000
    _check("whisper_tiny", width, top, fits, "windows of 400 to 480,000 samples")
    x, frames, mask = WhisperMel(name="mel")(x)
    for stride, present in ((1, frames), (2, mask)):
        x = layers.ZeroPadding1D(name=f"conv{stride}_pad")(x)
        x = layers.Conv1D(WIDTH, 3, stride, name=f"conv{stride}")(x)
        x = transformer.Gelu(name=f"conv{stride}_gelu")(x)
        x = transformer.Masked(name=f"conv{stride}_masked")([x, present])
    outputs, x = [x], transformer.Positions(1500, name="embed_positions")(x)
    for key in (f"layers.{index}" for index in range(4)):
        y = _norm(x, f"{key}.self_attn_layer_norm", 1e-5)
        parts = [_dense(y, f"{key}.self_attn.{n}_proj", bias=n != "k") for n in "qkv"]
        x = _add(x, _dense(_attend([*parts, mask], key), f"{key}.self_attn.out_proj"), f"{key}.1")
        x = _add(x, _feed_forward(_norm(x, f"{key}.final_layer_norm", 1e-5), key), f"{key}.2")
        outputs.append(x)
    x = layers.Concatenate(name="joined")([*outputs[:-1], _norm(x, "layer_norm", 1e-5)])
    return transformer.Masked(as_missing=True, name="tokens")([x, mask])


def _check(name: str, width: float, top: bool, fits: bool, takes: str) -> None:
    if width != 1:
        raise SpecError(f"{name} has only the width 1, not {width!r}.")
    if top:
        raise SpecError(f"{name} has no classes of its own. Leave out top=True.")
    if not fits:
        raise SpecError(f"{name} takes {takes}. Give the stream those.")


def _dense(x: Tensor, key: str, units: int = WIDTH, bias: bool = True) -> Tensor:
    return layers.Dense(units, use_bias=bias, name=layer_name(key))(x)


def _norm(x: Tensor, key: str, epsilon: float) -> Tensor:
    return layers.LayerNormalization(epsilon=epsilon, name=layer_name(key))(x)


def _attend(parts: list[Tensor], key: str) -> Tensor:
    return transformer.Attention(HEADS, name=layer_name(f"{key}.attend"))(parts)


def _feed_forward(x: Tensor, key: str) -> Tensor:
    x = transformer.Gelu(name=layer_name(f"{key}.gelu"))(_dense(x, f"{key}.fc1", 4 * WIDTH))
    return _dense(x, f"{key}.fc2")


def _add(x: Tensor, y: Tensor, key: str) -> Tensor:
    return layers.Add(name=layer_name(f"{key}.add"))([x, y])
