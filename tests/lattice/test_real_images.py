import numpy as np
import pytest

from dsa_review.formats.microscope import measure_file
from dsa_review.formats.pixels import read_pixels
from dsa_review.lattice.measure import measure_pixels
from tests.support.arrays import nearest_sites
from tests.support.shared_data import shared

# The contacts' pitch in nm is by their data bars. The etched arrays, at magnifications a factor of four
# apart, must agree on theirs. None: the file has no metadata.
IMAGES = {
    "sem-contacts/Ctest2.tif": ("square", 699, 44),
    "sem-contacts/Ctest3.tif": ("square", 699, 48),
    "sem-contacts/Ctest4.tif": ("square", 699, 48),
    "sem-hexagonal/A_etched.tif": ("hexagonal", 768, 1060),
    "sem-hexagonal/B_etched.tif": ("hexagonal", 768, 1060),
    "sem-hexagonal/unevenly_lit_area.tif": ("hexagonal", 768, 530),
    "sem-hexagonal/typical_defects.tiff": ("hexagonal", 768, None),
    "sem-hexagonal/Island.jpg": ("hexagonal", 716, None),
    "sem-hexagonal/holes.jpg": ("hexagonal", 716, None),
    "sem-hexagonal/necks.jpg": ("hexagonal", 960, None),
}


def measured(name):
    return measure_file(shared(name))


@pytest.mark.parametrize("name", IMAGES)
def test_lattice_field_and_scale(name):
    kind, rows, pitch_nm = IMAGES[name]
    found = measured(name)
    assert (found.kind, found.field_rows) == (kind, (0, rows))
    assert found.in_nm(found.pitch) == (pitch_nm and pytest.approx(pitch_nm, rel=0.03))


def test_the_vacancies_lead_by_openness():
    found = measured("sem-hexagonal/typical_defects.tiff")
    vacancies = nearest_sites(found, [(295, 90), (204, 158), (321, 186), (332, 334), (409, 450), (40, 590)])
    assert set(vacancies) <= set(np.argsort(found.openness)[:8])


def test_failed_contacts_are_told_from_sound_ones():
    failing, sound = measured("sem-contacts/Ctest3.tif"), measured("sem-contacts/Ctest4.tif")
    assert len(failing) == 19 * 14
    assert failing.closed[nearest_sites(failing, [(190, 57), (400, 57), (559, 268), (82, 422)])].all()
    assert failing.failed.sum() > 36
    assert not sound.failed.any()


def test_an_island_has_sound_sites_and_none_around_it():
    found = measured("sem-hexagonal/Island.jpg")
    assert len(found) > 170
    assert found.sound.all()


def test_blood_cells_have_no_lattice_and_no_data_bar():
    for file in sorted(shared("blood-cells/images").iterdir())[::20]:
        found = measure_pixels(read_pixels(file))
        assert (found.kind, found.field_rows) == ("none", (0, 480))
