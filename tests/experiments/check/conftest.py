import pytest

from experiments.check.verdict import Settings, check_file
from tests.experiments.check.files import EXAMPLE, EXAMPLES, edited


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(edits, source=EXAMPLE, **settings):
        return check_file(edited(source, edits, tmp_path / "net.py"), Settings(**{"steps": 5} | settings))

    return run
