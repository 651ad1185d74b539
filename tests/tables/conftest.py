import pytest


@pytest.fixture
def file(tmp_path):
    """Saves text as it is, and gives its path."""

    def save(text, name="in.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return save
