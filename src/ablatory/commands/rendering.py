"""`report`."""

from pathlib import Path

from ablatory.files import Json
from ablatory.reporting.folder import ReportFolder


def report(name: str | Path) -> Json:
    """Compute and render a report again, from its folder alone."""
    folder = ReportFolder.find(name)
    return folder.render(*folder.read())
