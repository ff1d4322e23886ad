import numpy as np
import pytest

import fusionzoo as fz
from tests.helpers import prepared
from tests.media import chirp, numbered, write_sound, write_video

SOUND = fz.Audio(1000)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "channels"),
    [
        ("a.wav", "pcm_s16le", 16000, 1),
        ("a.wav", "pcm_s16le", 8000, 2),
        ("a.wav", "pcm_u8", 22050, 1),
        ("a.wav", "pcm_s24le", 96000, 2),
        ("a.wav", "pcm_f32le", 44100, 1),
        ("a.flac", "flac", 48000, 2),
        ("a.mp3", "libmp3lame", 44100, 1),
        ("a.mp3", "libmp3lame", 48000, 2),
        ("a.m4a", "aac", 44100, 1),
        ("a.opus", "libopus", 48000, 1),
    ],
)
@pytest.mark.parametrize("start", [0, 6.5])
def test_every_format_gives_matching_samples(tmp_path, name, codec, rate, channels, start):
    path = write_sound(tmp_path / name, chirp(8, rate), rate, codec, channels)
    heard = prepared(SOUND, path, 16, start=start, end=start + 1).ravel()
    expected = chirp(8, 16000)[round(start * 16000) :][:16000]
    assert np.abs(heard - expected).mean() < (0.03 if name[2:] in ("mp3", "m4a", "opus") else 0.005)


def test_an_array_needs_its_rate_and_integers_are_scaled():
    samples = chirp(1, 8000)
    with pytest.raises(fz.DataError, match="x_rate"):
        prepared(SOUND, samples)
    stereo = np.stack([samples * 32768] * 2, 1).astype(np.int16)
    assert np.allclose(
        prepared(SOUND, stereo, x_rate=8000), prepared(SOUND, samples, x_rate=8000), atol=1e-3
    )


def test_a_tone_above_the_new_nyquist_rate_is_removed():
    tone = np.sin(2 * np.pi * 12000 * np.arange(48000) / 48000)
    assert np.abs(prepared(SOUND, tone, x_rate=48000)).max() < 0.02


def test_silence_is_present_and_gives_finite_features(tmp_path):
    from fusionzoo.layers import LogMel

    heard = prepared(SOUND, write_sound(tmp_path / "a.wav", np.zeros(16000), 16000))
    assert (heard == 0).all()
    assert np.isfinite(LogMel(16000)(heard[None])).all()


@pytest.mark.parametrize(
    ("name", "codec"), [("v.mp4", "aac"), ("v.mkv", "flac"), ("v.mkv", "libopus")]
)
def test_a_flash_and_a_beep_land_in_the_same_step(tmp_path, name, codec):
    frames, sound = np.full((75, 48, 64, 3), 20, np.uint8), np.zeros(2 * 48000)
    frames[51], sound[round(1.34 * 48000) :][:1920] = 250, chirp(0.04, 48000)
    path = write_video(tmp_path / name, frames, sound=sound, sound_start=0.7, sound_codec=codec)
    spec = fz.Spec({"video": fz.Video(8), "audio": fz.Audio(640)}, 2, rate=25)
    inputs = fz.prepare(spec, {"video": path, "audio": path})
    assert inputs["video"][0].mean((1, 2, 3)).argmax() == 51
    assert np.nanargmax(np.abs(inputs["audio"][0]).mean(1)) == 51
    assert np.isnan(inputs["audio"][0, :16]).all()


def test_a_video_without_sound_is_missing_audio_and_counted(tmp_path):
    mute = write_video(tmp_path / "mute.mp4", numbered(25))
    loud = write_video(tmp_path / "loud.mp4", numbered(25), sound=chirp(1, 48000))
    data = fz.MultimodalSequence(
        {"video": [mute, loud], "audio": [mute, loud], "label": ["a", "b"]}, pretrained=False
    )
    assert data.preload() == {"audio": 1}
    assert np.isnan(data[0][0]["audio"]).all((1, 2)).tolist() == [True, False]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.m4a", "aac")]
)
def test_cut_sound_is_refused(tmp_path, name, codec):
    path = write_sound(tmp_path / name, chirp(3, 16000), 16000, codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(fz.DataError, match="cut short or damaged"):
        prepared(SOUND, path)


@pytest.mark.parametrize("name", ["90rotation.mp4", "test.avi"])
def test_real_sound_tracks(real_data, name):
    heard = prepared(fz.Audio(160), real_data / "formats/video" / name)
    assert np.isfinite(heard).all()
    assert np.abs(heard).max() <= 1.1


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = write_sound(tmp_path / "a.flac", chirp(1, 16000), 16000, "flac")
    clean = prepared(SOUND, path)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xe9\xff\xfe"))
    assert np.array_equal(prepared(SOUND, path), clean)
