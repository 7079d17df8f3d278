"""The traces that the tests of pages and exports read."""

import os
from pathlib import Path

import pytest
from harness import KIT, ROOT, Trace

MARKUP = "</script><img src=x onerror=alert(1)><!--"


def made_up(session, name="job.gpurec", **settings):
    """See tests/show/sample_trace.cpp."""
    done = session.run(KIT / "sample_trace", name, *(f"{k}={v}" for k, v in settings.items()))
    assert done.returncode == 0, done.stderr
    return Trace(session, name)


def public(session, path):
    folder = os.environ.get("GPUREC_PUBLIC_TRACES")
    if not folder:
        pytest.skip("GPUREC_PUBLIC_TRACES is not set")
    return Trace(session, Path(folder) / path)


def recording(session, name):
    return public(session, f"../recordings/{name}.gpurec")


def sample(session, name):
    return Trace(session, ROOT / f"tests/samples/{name}.gpurec")
