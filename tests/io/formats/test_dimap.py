from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.rasters import AMPLITUDE, COHERENCE, IGRAM, PHASE, write_envi

from napari_sna import io


def write_dimap(bands, extra_fields=""):
    """Write a product as SNAP does, with a virtual band that has no file."""
    Path("pair.data").mkdir()
    files = descriptions = ""
    for number, (name, values) in enumerate({"Phase_virtual": None, **bands}.items()):
        index = f"<BAND_INDEX>{number}</BAND_INDEX>"
        descriptions += f"<Spectral_Band_Info>{index}<BAND_NAME>{name}</BAND_NAME>{extra_fields}"
        descriptions += "</Spectral_Band_Info>"
        if values is not None:
            write_envi(f"pair.data/{name}.img", values)
            files += f'<Data_File><DATA_FILE_PATH href="pair.data/{name}.hdr"/>{index}</Data_File>'
    Path("pair.dim").write_text(
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n<Dimap_Document name="Süd">'
        f"<Data_Access>{files}</Data_Access>"
        f"<Image_Interpretation>{descriptions}</Image_Interpretation></Dimap_Document>",
        encoding="latin-1",
    )
    return "pair.dim"


def test_each_reader_selects_its_band():
    slc = {"i_VV_mst": AMPLITUDE, "q_VV_mst": AMPLITUDE}
    igram = {"i_ifg_VV": IGRAM.real, "q_ifg_VV": IGRAM.imag}
    path = write_dimap(slc | igram | {"coh_VV": COHERENCE, "elevation": AMPLITUDE})
    assert_array_equal(io.read_phase(path).data, IGRAM)
    assert_array_equal(io.read_coherence(path).data, COHERENCE)
    assert_array_equal(io.read_dem(path).data, AMPLITUDE)
    with pytest.raises(ValueError, match="band option"):
        io.read_mask(path)


def test_band_option_selects_one_of_several_interferograms():
    parts = {"i_ifg_1": IGRAM.real, "i_ifg_2": IGRAM.real}
    path = write_dimap(parts | {"q_ifg_1": IGRAM.imag, "q_ifg_2": -IGRAM.imag})
    with pytest.raises(ValueError, match="i_ifg_1, i_ifg_2"):
        io.read_phase(path)
    assert_array_equal(io.read_phase(path, band="i_ifg_2").data, IGRAM.conj())


def test_renamed_product_with_phase_band_is_read():
    write_dimap({"Intensity_ifg": AMPLITUDE, "Unw_Phase_ifg": 3 * PHASE, "Phase_ifg": PHASE})
    Path("pair.dim").rename("new.dim")
    assert_array_equal(io.read_phase("new.dim").data, PHASE)
    Path("pair.data").rename("new.data")
    assert_array_equal(io.read_phase("new.dim").data, PHASE)


def test_nodata_value_of_product_applies():
    fields = "<NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED><NO_DATA_VALUE>0.0</NO_DATA_VALUE>"
    path = write_dimap({"elevation": AMPLITUDE * (PHASE > 0)}, fields)
    assert_array_equal(io.read_dem(path).data, np.where(PHASE > 0, AMPLITUDE, np.nan))
