import numpy as np
import pytest
from PIL import Image

from convfast.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder and checks its status. Returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(words, *more, status=0):
        try:
            actual = main([*words.split(), *more])
        except SystemExit as stop:
            actual = stop.code
        printed = "".join(capsys.readouterr())
        assert actual == status, printed
        return printed

    return command


@pytest.fixture
def photo(run, rng):
    """The pixels of in.png."""
    pixels = rng.integers(0, 256, (12, 17, 3), np.uint8)
    Image.fromarray(pixels).save("in.png")
    return pixels
