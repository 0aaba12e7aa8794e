"""The band or dataset that each reader selects."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.rasters import AMPLITUDE, COHERENCE, IGRAM, PHASE, write_geotiff, write_isce

from napari_sna import io
from napari_sna.io.raster_reader import COMPANIONS, read_companion

DATASET_NAMES = {
    "corr": "coherenceMagnitude",
    "mask": "waterMask",
    "weights": "weights",
    "reference": "height",
    "components": "connectedComponents",
    "flat_earth": "flatEarthPhase",
    "height_of_ambiguity": "height_of_ambiguity",
    "wavelength": "wavelength",
    "baseline": "perpendicularBaseline",
    "slant_range": "slantRangeDistance",
    "incidence": "incidenceAngle",
}
UNRELATED_NAMES = ("azimuthAngle", "latitude", "shadowMask", "height_error", "phaseSigma")


def write_hdf5(**datasets):
    with h5py.File("a.h5", "w") as file:
        file.update(datasets)
    return "a.h5"


@pytest.mark.parametrize("name", COMPANIONS)
def test_companion_is_selected_by_name(name):
    expected = np.float32(PHASE > 0)
    others = dict.fromkeys([*DATASET_NAMES.values(), *UNRELATED_NAMES], 1 - expected)
    path = write_hdf5(**others | {DATASET_NAMES[name]: expected})
    assert_array_equal(read_companion(path, name).data, expected)
    del others[DATASET_NAMES[name]]
    with pytest.raises(ValueError, match="band option"):
        read_companion(write_hdf5(**others), name)


@pytest.mark.parametrize("read", [io.read_phase, io.read_coherence, io.read_dem])
def test_second_dataset_is_not_assumed_to_follow_amplitude(read):
    assert_array_equal(read(write_hdf5(gamma=COHERENCE, latitude=PHASE)).data, COHERENCE)
    with pytest.raises(ValueError, match="alpha, beta"):
        read(write_hdf5(alpha=COHERENCE, beta=PHASE))
    with pytest.raises(ValueError, match="amplitude, incidence"):
        read(write_hdf5(amplitude=AMPLITUDE, incidence=PHASE))


def test_name_with_fewest_qualifiers_is_preferred():
    path = write_hdf5(
        **dict.fromkeys(["temporalCoherence", "unwrappedPhase", "intensity_ifg"], AMPLITUDE),
        coherence=COHERENCE,
        phase=PHASE,
    )
    assert_array_equal(io.read_coherence(path).data, COHERENCE)
    assert_array_equal(io.read_phase(path).data, PHASE)
    assert_array_equal(io.read_phase(write_hdf5(phase=-PHASE, wrapPhase=PHASE)).data, PHASE)


def test_real_and_imaginary_datasets_are_combined():
    path = write_hdf5(real=IGRAM.real, imag=IGRAM.imag, coherence=COHERENCE)
    assert_array_equal(io.read_phase(path).data, IGRAM)


@pytest.mark.parametrize("read", [io.read_mask, io.read_dem])
def test_unnamed_geotiff_bands_are_ambiguous(read):
    with pytest.raises(ValueError, match="2 bands"):
        read(write_geotiff("a.tif", np.stack([AMPLITUDE, COHERENCE])))


def test_zero_amplitude_marks_missing_heights():
    path = write_isce("a.hgt", AMPLITUDE * (PHASE > 0), COHERENCE * (PHASE > 0))
    assert_array_equal(io.read_dem(path).data, np.where(PHASE > 0, COHERENCE, np.nan))


def test_incidence_is_first_band_of_isce_line_of_sight():
    path = write_isce("los.rdr", AMPLITUDE, PHASE)
    assert_array_equal(read_companion(path, "incidence").data, AMPLITUDE)
