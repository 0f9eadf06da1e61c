from dataclasses import replace

import numpy as np
import pytest
import rasterio
from bagsight.core.data.bands import Bands
from bagsight.core.data.library import Library, Spectrum
from bagsight.core.data.options import LearnOptions
from bagsight.core.data.sources import RasterSource
from bagsight.core.errors import BagsightError
from bagsight.core.io.raster.opening import ignoring_missing_georeference
from bagsight.core.solvers.learners import methods
from bagsight.core.solvers.unmixing import amounts
from bagsight.core.workflows import abundance_maps, learn_signature, train_emil
from bagsight.test.scenes import SPECTRA, WAVELENGTHS, write_raster
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

NAMES = ("tarp", "sol séché", "草", "water")
SHARES = np.random.default_rng(0).dirichlet([0.5] * 4, (20, 30))


def library(spectra=SPECTRA, wavelengths=WAVELENGTHS):
    count = spectra.shape[1]
    bands = Bands(count, np.arange(count) + 1, wavelengths)
    return Library(tuple(Spectrum(n, row, bands) for n, row in zip(NAMES, spectra)))


def read(path):
    with ignoring_missing_georeference(), rasterio.open(path) as file:
        return file.descriptions, np.moveaxis(file.read(), 0, -1)


@pytest.fixture
def unmixed(tmp_path, log):
    def unmixed(cube, endmembers, widths="", **options):
        raster = replace(write_raster(tmp_path / "cube.tif", cube, WAVELENGTHS), widths=widths)
        abundance_maps(raster, endmembers, tmp_path / "out.tif", progress=log.progress, **options)
        return read(tmp_path / "out.tif")

    return unmixed


@pytest.mark.parametrize("block_pixels", [None, 47])
def test_known_shares_come_back_in_named_bands_with_the_residual(unmixed, block_pixels):
    cube = SHARES @ SPECTRA
    cube[3, 4], stranger = np.nan, np.linalg.svd(SPECTRA)[2][-1]  # unlike any mixture
    cube[5, 6] += stranger
    names, bands = unmixed(cube, library(), block_pixels=block_pixels)
    assert names == (*NAMES, "residual")
    assert np.isnan(bands[3, 4]).all()
    assert np.nanmax(np.abs(bands[..., :4] - SHARES)) < 1e-5
    assert np.argwhere(bands[..., 4] > 1e-5).tolist() == [[5, 6]]
    assert bands[5, 6, 4] == pytest.approx(np.sqrt(np.mean(stranger**2)))


@pytest.mark.parametrize(("scale", "is_free"), [(1e4, False), (0.01, False), (3, True)])
def test_a_library_on_another_scale(unmixed, log, scale, is_free):
    _, bands = unmixed(scale * SHARES @ SPECTRA, library())
    assert bands[..., :4] == pytest.approx(SHARES, abs=1e-5)
    assert log.warned("not on one scale") == log.said("brighter or darker") == is_free


def test_free_brightness_sees_through_shade(unmixed):
    shade = np.random.default_rng(1).uniform(0.6, 1.3, (20, 30, 1))
    free, fixed = (
        unmixed(shade * SHARES @ SPECTRA, library(), brightness=b)[1] for b in ("free", "fixed")
    )
    assert free[..., :4] == pytest.approx(SHARES, abs=1e-5)
    assert fixed[..., :4].sum(axis=-1) == pytest.approx(1)
    assert np.abs(fixed[..., :4] - SHARES).max() > 0.1


@given(st.integers(0, 999), st.integers(2, 9))
def test_amounts_are_non_negative_least_squares(seed, count):
    rng = np.random.default_rng(seed)
    endmembers = rng.uniform(0, 1, (count, 12)) * 10 ** rng.uniform(-2, 2, (count, 1))
    pixels = rng.uniform(-0.2, 1, (10, 12)) * 10 ** rng.uniform(-3, 3, (10, 1))
    expected = np.array([nnls(endmembers.T, pixel)[0] for pixel in pixels])
    assert amounts(pixels, endmembers) == pytest.approx(expected, 1e-4, 1e-6)


def test_a_library_is_interpolated_but_never_extrapolated(unmixed, log):
    fine = np.arange(2000.0, 690, -10)
    spectra = np.array([np.interp(fine, WAVELENGTHS, one) for one in SPECTRA])
    _, bands = unmixed(SHARES @ SPECTRA, library(spectra, fine), widths="10")
    assert bands[..., :4] == pytest.approx(SHARES, abs=1e-4)
    assert log.warned("does not cover are left out: 1-3, 18-21.")


def test_spectra_are_chosen_and_may_each_have_their_own_wavelengths(unmixed):
    grids = [np.arange(300, 2500, step, dtype=float) for step in (1, 2, 4, 5)]
    spectra = (np.interp(grid, WAVELENGTHS, one) for grid, one in zip(grids, SPECTRA))
    mixed = Library(tuple(map(Spectrum, NAMES, spectra, map(Bands.at, grids))))
    shares = SHARES[..., :3] / SHARES[..., :3].sum(axis=-1, keepdims=True)
    names, bands = unmixed(shares @ SPECTRA[1:], mixed, "1", spectra=["SOL", "#3", "water"])
    assert names == (*NAMES[1:], "residual")
    assert bands[..., :3] == pytest.approx(shares, abs=1e-3)


@pytest.mark.parametrize("method", methods())
def test_any_model_gives_its_target_and_a_background(planted, tmp_path, method):
    learn_signature(planted.raster, planted.labels, LearnOptions(method), output=tmp_path / "m")
    abundance_maps(planted.raster, tmp_path / "m", tmp_path / "out.tif")
    names, bands = read(tmp_path / "out.tif")
    assert names == ("target", "background_1", "background_2", "background_3", "residual")
    assert bands[..., :-1].sum(axis=-1) == pytest.approx(1, abs=1e-5)
    assert bands.min() >= 0
    if method != "mean":  # which has all but lost the target
        assert planted.found_in(tmp_path / "out.tif")


def test_learned_spectra_serve_as_a_library(planted, tmp_path):
    model = learn_signature(
        planted.raster, planted.labels, LearnOptions("efumi"), output_spectra=tmp_path / "s.csv"
    )
    abundance_maps(planted.raster, model, tmp_path / "a.tif")
    abundance_maps(planted.raster, tmp_path / "s.csv", tmp_path / "b.tif")
    # A model weighs each band by its noise, and a library has none to go by.
    assert read(tmp_path / "a.tif")[1] == pytest.approx(read(tmp_path / "b.tif")[1], abs=0.02)


@pytest.mark.parametrize(("scene", "error"), [("samson", 0.002), ("jasper_ridge", 0.050)])
def test_the_reference_abundances_of_real_scenes(shared, tmp_path, scene, error):
    folder = shared(f"unmixing/{scene}")
    abundance_maps(
        RasterSource(str(folder / "cube.tif")), folder / "endmembers.csv", tmp_path / "a.tif"
    )
    (names, bands), (true_names, truth) = read(tmp_path / "a.tif"), read(folder / "truth.tif")
    assert names == (*true_names, "residual")
    assert np.sqrt(np.mean((bands[..., :-1] - truth) ** 2)) == pytest.approx(error, abs=1e-3)


def test_refusals(planted, unmixed, tmp_path):
    for endmembers, message in [
        (library(SPECTRA[:1]), "takes 2 to 100 spectra"),
        (library(wavelengths=WAVELENGTHS + 5000), "5400-7400 nm.*400-2400 nm"),
        (library(SPECTRA[:, :15], None), "15 bands without wavelengths"),
        (library(0 * SPECTRA), "at all like"),
        (train_emil(planted.raster, planted.labels).model, "eMIL classifier"),
        (tmp_path / "absent.csv", "Cannot read"),
    ]:
        with pytest.raises(BagsightError, match=message):
            unmixed(planted.cube, endmembers)
    assert not (tmp_path / "out.tif").exists()
