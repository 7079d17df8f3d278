"""What an adapter may count on from gpurec_observe."""

import sys

import pytest
from harness import DIST

pytestmark = pytest.mark.host

PLUGIN = """
#include <gpurec/gpurec.h>
#include <stdio.h>
static void begin(void* self, const gpurec_site* site, gpurec_observed_scope* scope) {}
static void end(gpurec_observed_scope* scope) { puts("ended"); }
gpurec_zone observe_one_begin(void) {
  const gpurec_observer observer = {sizeof(observer), .host_begin = begin, .host_end = end};
  gpurec_observe(&observer);
  GPUREC_ZONE_BEGIN(zone, "open");
  gpurec_observe(NULL);
  return zone;
}
"""

HOST = """
import _ctypes, ctypes, sys
sdk, plugin = ctypes.CDLL(sys.argv[1]), ctypes.CDLL("./plugin.so")
plugin.observe_one_begin.restype = ctypes.c_uint64
zone = plugin.observe_one_begin()
_ctypes.dlclose(plugin._handle)
sys.exit(sdk.gpurec_zone_end(ctypes.c_uint64(zone)))
"""


def test_a_plugin_that_is_owed_an_end_may_be_closed(session):
    library = DIST / "lib/libgpurec.so"
    words = ["-shared", "-fPIC", "-I", DIST / "include", library, "-o", "plugin.so"]
    built = session.run("gcc", "-xc", "-", "-xnone", *words, given=PLUGIN)
    assert built.returncode == 0, built.stderr
    done = session.run(sys.executable, "-c", HOST, library)
    assert (done.returncode, done.stdout) == (0, "ended\n"), done.stderr
