import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fusionzoo as fz
from tests.media import write_video


def test_problems_counts_and_leaks_come_in_one_report(tmp_path):
    for index in range(3):
        np.save(tmp_path / f"{index}.npy", np.full((9, 3), index))
    shutil.copy(tmp_path / "0.npy", tmp_path / "copy.npy")
    (tmp_path / "m.csv").write_text(
        "imu,video,label,subject,split\n0.npy,a.mp4,wave,ann,train\n1.npy,b.mp4,Wave,bo,train\n"
        "copy.npy,,wave,cy,test\n1.npy,,wave,ann,test\ngone.npy,,wave,cy,test\n2.npy,,wave,cy,tset\n"
    )
    report = fz.check(tmp_path / "m.csv")
    assert (report.classes, report.subjects) == (
        {"Wave": 1, "wave": 4},
        {"ann": 2, "bo": 1, "cy": 2},
    )
    assert len(report.problems) == 4
    for part in ("'tset'", "a.mp4", "b.mp4", "gone.npy"):
        assert part in str(report.problems)
    for part in (
        "subjects are in more than one split.*ann",
        r"row 3 \(1.npy\) repeats row 1",
        r"row 2 \(copy.npy\) repeats row 0",
        "only in case",
    ):
        assert re.search(part, report.summary())


@pytest.fixture(scope="module")
def bursts(tmp_path_factory):
    """A video with sound, and a wearable that was started 0.8 s later, seeing the same events."""
    folder, random = tmp_path_factory.mktemp("bursts"), np.random.default_rng(0)

    def activity(times):
        return sum(np.exp(-(((times - moment) / 0.2) ** 2)) for moment in (1.5, 2.6, 5.1, 6.0))

    x = np.cumsum(activity(np.arange(200) / 25))[:, None, None] * 2 + np.arange(64)
    frames = np.broadcast_to(128 + 100 * np.sin(x / 6), (200, 48, 64)).astype(np.uint8)
    sound = 0.2 * activity(np.arange(8 * 48000) / 48000) * random.normal(size=8 * 48000)
    write_video(folder / "v.mp4", frames, sound=sound)
    times = np.arange(600) / 100
    shake = activity(times + 0.8)[:, None] * np.sin(30 * times[:, None] + np.arange(3))
    pd.DataFrame({"time": 1.7e9 + times, **dict(zip("xyz", shake.T, strict=True))}).to_csv(
        folder / "w.csv", index=False
    )
    return {"video": [folder / "v.mp4"], "audio": [folder / "v.mp4"], "wrist": [folder / "w.csv"]}


@pytest.mark.parametrize("given", [{}, {"wrist_offset": [0.3]}])
def test_sync_finds_the_offset_from_motion(bursts, given):
    summary = fz.check({**bursts, **given}, sync=True, pretrained=False).summary()
    offsets = dict(re.findall(r"suggested (\w+)_offset (\S+) s", summary))
    assert float(offsets["wrist"]) == pytest.approx(0.8, abs=0.06)
    assert float(offsets["audio"]) == pytest.approx(0, abs=0.06)


def test_the_preview_draws_every_stream(bursts, tmp_path):
    table = {**bursts, "flow": bursts["video"], "wrist_offset": [0.8], "label": ["$<b>^{"]}
    assert not fz.check(table, pretrained=False, preview=tmp_path / "p.png").problems
    picture = np.asarray(Image.open(tmp_path / "p.png").convert("L"))
    assert all((band < 240).mean() > 0.02 for band in np.array_split(picture, 4))
