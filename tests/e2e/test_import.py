"""Other profilers' files, as their makers published them."""

import csv
import os
from pathlib import Path

import pytest
from harness import Trace

PUBLIC = Path(os.environ.get("GPUREC_PUBLIC_TRACES", "/"))
public = pytest.mark.skipif(
    "GPUREC_PUBLIC_TRACES" not in os.environ, reason="GPUREC_PUBLIC_TRACES is not set"
)


def timelines():
    if "GPUREC_PUBLIC_TRACES" not in os.environ:
        return []
    with (PUBLIC / "timeline.tsv").open() as table:
        return list(csv.DictReader(table, delimiter="\t"))


@public
@pytest.mark.parametrize("row", timelines(), ids=lambda row: row["file"])
def test_kineto_figures_hold_to_the_nanosecond(session, row):
    expected = {key: int(value) for key, value in row.items() if key != "file"}
    summary = Trace(session, PUBLIC / row["file"]).summary()
    (device,) = summary["devices"]
    assert {key: device[key] for key in expected} == expected
    assert summary["complete"]
