import shutil

import pytest
from builders import toy

import ablatory


@pytest.fixture
def finished(inline, tmp_path_factory):
    """The run `toy()`, in a store that is this test's own. It is trained once for all tests."""
    words, template = toy(), tmp_path_factory.getbasetemp() / "finished"
    if template.exists():
        shutil.copytree(template, "runs", symlinks=True)
    else:
        ablatory.train(*words)
        shutil.copytree("runs", template, symlinks=True)
    return ablatory.runs()["runs"][0]
