"""Real traces, as their makers published them, from the folder that the environment names."""

import csv
import os
from pathlib import Path

import pytest

PUBLIC = Path(os.environ.get("GPUREC_PUBLIC_TRACES", "/"))
public = pytest.mark.skipif(
    "GPUREC_PUBLIC_TRACES" not in os.environ, reason="GPUREC_PUBLIC_TRACES is not set"
)

NO_WORKERS = PUBLIC / "kineto/samples/resnet50_num_workers_0"
WORKERS = PUBLIC / "kineto/samples/resnet50_num_workers_4"


def timelines():
    if "GPUREC_PUBLIC_TRACES" not in os.environ:
        return []
    with (PUBLIC / "timeline.tsv").open() as table:
        return list(csv.DictReader(table, delimiter="\t"))
