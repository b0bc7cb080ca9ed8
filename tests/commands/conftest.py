import pytest

from pcnet_cli import load_model, read_cloud
from tests import surveys


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    """A scan, and aerial's labels for it as one file."""
    scan, path = surveys.survey(), tmp_path_factory.mktemp("survey") / "whole.las"
    scan.write(path)
    return scan, load_model("aerial").predict(read_cloud(path)).labels
