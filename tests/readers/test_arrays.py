import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import fusionzoo as fz
from tests.helpers import prepared

JOINTS = np.random.default_rng(0).normal(size=(8, 20, 3)).astype(np.float32)


def write_matlab_73(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["joints"] = array.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


WRITERS = {
    "a.npy": lambda path: np.save(path, JOINTS),
    "flat.npy": lambda path: np.save(path, JOINTS.reshape(8, 60)),
    "a.npz": lambda path: np.savez(path, joints=JOINTS),
    "named.npz": lambda path: np.savez(path, x=JOINTS, other=JOINTS + 1),
    "timed.npz": lambda path: np.savez(path, joints=JOINTS[::-1], times=np.arange(8)[::-1] / 30),
    "last.mat": lambda path: savemat(path, {"d_skel": JOINTS.transpose(1, 2, 0), "fps": 30}),
    "first.mat": lambda path: savemat(path, {"joints": JOINTS}),
    "hdf5.mat": lambda path: write_matlab_73(path, JOINTS.transpose(1, 2, 0)),
    "a.csv": lambda path: np.savetxt(path, JOINTS.reshape(8, 60), delimiter=","),
    "unnamed.csv": lambda path: pd.DataFrame(JOINTS.reshape(8, 60)).to_csv(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_skeleton(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert np.allclose(prepared(fz.Skeleton(20), tmp_path / name), JOINTS, atol=1e-5)


def test_skeleton_columns_are_grouped_by_joint(tmp_path):
    columns = {
        f"{axis}{joint}": JOINTS[:, joint, i] for i, axis in enumerate("xyz") for joint in range(20)
    }
    pd.DataFrame(columns).to_csv(tmp_path / "s.csv", index=False)
    assert np.allclose(prepared(fz.Skeleton(20), tmp_path / "s.csv"), JOINTS)


def test_frames_in_which_nobody_is_tracked_are_missing():
    joints = np.tile(JOINTS, (4, 1, 1))
    joints[8:24] = 0
    assert np.isnan(prepared(fz.Skeleton(20), joints, 32))[:, 0, 0].sum() == 16


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"a": 1}], object))
    with pytest.raises(fz.DataError, match="never loaded"):
        prepared(fz.Signal(1), tmp_path / "a.npy")


def test_several_arrays_are_ambiguous(tmp_path):
    np.savez(tmp_path / "a.npz", left=JOINTS, right=JOINTS)
    with pytest.raises(fz.DataError, match=r"2 arrays of numbers \(left, right\)"):
        prepared(fz.Skeleton(20), tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "last.mat", "hdf5.mat"])
@pytest.mark.parametrize("keep", [0.01, 0.5])
def test_a_cut_file_is_refused(tmp_path, name, keep):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(fz.DataError, match="cut short or damaged"):
        prepared(fz.Skeleton(20), path)


def test_a_transposed_array_is_explained():
    with pytest.raises(fz.DataError, match="Transpose it"):
        prepared(fz.Signal(6), np.ones((6, 100)))


def test_infinite_values_are_refused():
    with pytest.raises(fz.DataError, match="sample 2 is infinite"):
        prepared(fz.Signal(1), np.array([1, 2, np.inf, 4]))
