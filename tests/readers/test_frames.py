import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import fusionzoo as fz
from fusionzoo.readers.arrays import read_array
from fusionzoo.readers.ntu import read_ntu
from tests.helpers import prepared
from tests.media import numbered, numbers_of, write_video

WHOLE = fz.Video((48, 80), resize=(48, 80))
DEPTHS = np.random.default_rng(0).choice(np.array([0, 256, 1500, 65535], np.uint16), (8, 48, 64))


def write_folder(folder, frames, name="{}.png"):
    folder.mkdir(exist_ok=True)
    for index, frame in enumerate(frames, 1):
        Image.fromarray(np.ascontiguousarray(frame)).save(folder / name.format(index))
    return folder


def depth_source(folder, form):
    if form == "png":
        return write_folder(folder / "d", DEPTHS)
    if form == "ffv1":
        return write_video(folder / "d.mkv", DEPTHS, codec="ffv1", pixels="gray16le")
    np.save(folder / "d.npy", DEPTHS)
    savemat(folder / "d.mat", {"d_depth": DEPTHS.transpose(1, 2, 0)})
    return DEPTHS if form == "array" else folder / f"d.{form}"


@pytest.mark.parametrize("form", ["png", "ffv1", "npy", "mat", "array"])
def test_16_bit_depth_survives_and_is_never_blended(tmp_path, form):
    source = depth_source(tmp_path, form)
    assert np.array_equal(prepared(fz.Depth((48, 64), resize=(48, 64)), source)[..., 0], DEPTHS)
    for stream in (fz.Depth(20), fz.Depth(100), fz.Depth(20, crop=(0.1, 0.2, 0.8, 0.9))):
        assert set(np.unique(prepared(stream, source))) == {0, 256, 1500, 65535}


def test_8_bit_depth_video_keeps_its_counts(tmp_path):
    counts = (DEPTHS // 257).astype(np.uint8)
    path = write_video(tmp_path / "d.mkv", counts, codec="ffv1", pixels="gray")
    assert np.array_equal(prepared(fz.Depth((48, 64), resize=(48, 64)), path)[..., 0], counts)


def test_depth_in_metres_is_refused():
    with pytest.raises(fz.DataError, match="millimetres"):
        prepared(fz.Depth(16), DEPTHS / 1000)


@pytest.mark.parametrize("name", ["{}.png", "cam2_frame{}.JPG", "frame-{:06d}.color.png"])
def test_frames_come_in_numeric_order_whatever_the_clutter(tmp_path, name):
    folder = write_folder(tmp_path / "f", numbered(120), name)
    for clutter in (".DS_Store", "._1.png", "Thumbs.db", "notes.txt", "cover.png"):
        (folder / clutter).write_bytes(b"x")
    assert numbers_of(prepared(WHOLE, folder, 120)) == list(range(120))


def test_a_pattern_picks_one_of_two_series(tmp_path):
    write_folder(tmp_path, numbered(8), "{}.color.png")
    write_folder(tmp_path, DEPTHS, "{}.depth.png")
    assert numbers_of(prepared(WHOLE, tmp_path / "*.color.png")) == list(range(8))
    with pytest.raises(fz.DataError, match=r"2 series.*\*\.color\.png"):
        prepared(WHOLE, tmp_path)


def test_epoch_times_in_frame_names_are_a_clock(tmp_path):
    for frame, time in zip(numbered(4), (0.0, 0.1, 0.2, 0.7), strict=True):
        Image.fromarray(frame.copy()).save(tmp_path / f"{1305031102 + time:.6f}.png")
    assert numbers_of(prepared(WHOLE, tmp_path)) == [0, 1, 2, 2, 2, 2, 2, 3]


def test_colour_and_depth_at_different_rates_are_paired_by_time(tmp_path):
    colour = write_video(tmp_path / "c.mp4", numbered(60), rate=30)
    depth = np.broadcast_to(np.arange(100, 120, dtype=np.uint16)[:, None, None], (20, 8, 8))
    spec = fz.Spec({"rgb": WHOLE, "depth": fz.Depth(4)}, 2, 10)
    for clock in ({"depth_rate": 10}, {}):
        inputs = fz.prepare(
            spec, {"rgb": colour, "depth": depth, "start": 0.53, "end": 1.53, **clock}
        )
        assert (inputs["depth"][0, :, 0, 0, 0] - 100).tolist() == list(range(5, 15))
        assert [number // 3 for number in numbers_of(inputs["rgb"][0])] == list(range(5, 15))


def test_pictures_as_floats_or_grey_match_bytes():
    assert np.array_equal(prepared(WHOLE, numbered(8) / 255), numbered(8))
    assert np.array_equal(prepared(WHOLE, numbered(8)[..., 0]), numbered(8))


def test_a_cut_frame_is_named(tmp_path):
    write_folder(tmp_path, DEPTHS)
    (tmp_path / "3.png").write_bytes((tmp_path / "3.png").read_bytes()[:300])
    with pytest.raises(fz.DataError, match=r"damaged \(3\.png"):
        prepared(fz.Depth(16), tmp_path)


def test_real_colour_and_depth_frames(real_data):
    folder = real_data / "formats/rgbd-frames"
    data = fz.MultimodalSequence(
        {"a": [folder / "*.color.jpg"], "b": [folder / "*.depth.png"]}, pretrained=False
    )
    assert [stream.kind for stream in data.spec.streams.values()] == ["video", "depth"]
    depth = prepared(fz.Depth((480, 640), resize=(480, 640)), folder / "*.depth.png")
    assert np.array_equal(depth[5, ..., 0], Image.open(folder / "frame-000005.depth.png"))
    assert data[0][0]["a"].std() > 20


def test_real_skeletons(real_data):
    ntu = read_ntu(real_data / "formats/ntu/S001C001P001R001A001.skeleton")
    assert ntu.values.shape == (103, 25, 3)
    assert np.allclose(ntu.values[0, 0], (0.2181153, 0.1725972, 3.785547))
    for path in (real_data / "formats/chalearn2013").glob("*.mat"):
        stored = read_array(path, "skeleton")
        assert (stored.values.shape[1:], stored.rate) == ((20, 3), 20)
        joints = prepared(fz.Skeleton(20), path, start=10, end=12)
        assert (joints[:, 3, 1] > joints[:, 0, 1] + 0.3).all()  # the head is above the hips
