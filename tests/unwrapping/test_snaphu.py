"""Calls written for `snaphu.unwrap` of snaphu-py 0.4."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.phases import make_smooth_phase, simulate_speckle

import napari_sna as sna

IGRAM, CORR = simulate_speckle(make_smooth_phase())


class Dataset:
    """The minimum of snaphu-py's InputDataset and OutputDataset protocols."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim

    def __getitem__(self, key):
        assert all(isinstance(part, slice) for part in np.index_exp[key])
        return self.array[key]

    def __setitem__(self, key, value):
        assert value.dtype == self.dtype
        self.array[key] = value


@pytest.mark.parametrize(("cost", "init", "nproc"), [("smooth", "mcf", 2), ("defo", "mst", -1)])
def test_solver_options_do_not_change_result(cost, init, nproc, tmp_path):
    result = sna.unwrap(
        IGRAM,
        CORR,
        8.0,
        cost,
        init,
        mask=np.ones(IGRAM.shape, np.int8),
        min_conncomp_frac=0.01,
        phase_grad_window=(7, 7),
        ntiles=(2, 2),
        tile_overlap=4,
        nproc=nproc,
        tile_cost_thresh=500,
        min_region_size=100,
        single_tile_reoptimize=False,
        regrow_conncomps=True,
        scratchdir=tmp_path,
        delete_scratch=False,
        unw=None,
        conncomp=None,
    )
    expected = sna.unwrap(IGRAM, CORR, 8)
    assert len(result) == len(result[:]) == 2
    assert_array_equal(result[0], expected.phase)
    assert_array_equal(result[-1], expected.components)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("block_size", [None, 32])
def test_datasets_are_read_and_written(block_size):
    unw, conncomp = Dataset(np.zeros(IGRAM.shape)), Dataset(np.zeros(IGRAM.shape, np.int16))
    inputs = (IGRAM, CORR) if block_size else (Dataset(IGRAM), Dataset(CORR))
    result = sna.unwrap(*inputs, 8, unw=unw, conncomp=conncomp, block_size=block_size)
    assert tuple(result) == (unw, conncomp)
    assert "in output arrays" in repr(result)
    expected = sna.unwrap(IGRAM, CORR, 8, block_size=block_size)
    assert_array_equal(unw.array, expected.phase)
    assert_array_equal(conncomp.array, expected.components)


def test_labels_beyond_range_of_conncomp_become_0():
    mask = (np.indices((91, 91)) % 7 > 0).all(axis=0)
    igram, conncomp = np.ones(mask.shape, complex), np.zeros(mask.shape, np.int8)
    labels = sna.unwrap(igram, mask=mask).components
    sna.unwrap(igram, mask=mask, conncomp=conncomp)
    assert labels.max() == 169
    assert_array_equal(conncomp, labels * (labels < 128))


@pytest.mark.parametrize("block_size", [None, 32])
def test_min_conncomp_frac_removes_small_components(block_size):
    mask = np.ones(IGRAM.shape, bool)
    mask[:, 50:54] = False
    for fraction, count in ((0.05, 2), (0.2, 1)):
        result = sna.unwrap(IGRAM, mask=mask, min_conncomp_frac=fraction, block_size=block_size)
        assert np.asarray(result.components).max() == count
        assert_array_equal(result.components > 0, result.confidence >= 0.5)
        assert result.parameters["min_conncomp_frac"] == fraction


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"cost": "topo"}, ValueError, "cost must be one of"),
        ({"init": "bfs"}, ValueError, "init must be one of"),
        ({"ntile": (2, 2)}, TypeError, "unexpected keyword argument 'ntile'"),
        ({"min_conncomp_frac": 5}, ValueError, r"min_conncomp_frac must be in the range \[0, 1\]"),
        ({"unw": np.zeros((3, 4))}, ValueError, r"unw has shape \(3, 4\)"),
        ({"unw": np.zeros(IGRAM.shape, int)}, TypeError, "unw must be an array with a floating"),
        ({"conncomp": np.zeros(IGRAM.shape)}, TypeError, "conncomp must be an array with an int"),
    ],
)
def test_invalid_options_raise(options, error, message):
    with pytest.raises(error, match=message):
        sna.unwrap(IGRAM, CORR, 8, **options)
