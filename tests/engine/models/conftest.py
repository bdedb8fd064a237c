import pytest

from tests.engine.models.building import PHOTO
from tests.helpers import write_image


@pytest.fixture
def photo(tmp_path):
    return write_image(tmp_path / "photo.png", size=(PHOTO.height, PHOTO.width))
