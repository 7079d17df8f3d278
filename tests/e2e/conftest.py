import os
import signal
import sys
from pathlib import Path

import pytest
from harness import KIT, PACKAGE, ROOT, Backend, Session

sys.path.insert(0, str(PACKAGE))
os.environ["GPUREC_PYTHON"] = sys.executable


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use a real NVIDIA GPU, not the stand-in")
    parser.addoption(
        "--amd",
        metavar="KERNELS",
        help="use a real AMD GPU, with this code object and the HIP programs beside it",
    )


def pytest_collection_modifyitems(config, items):
    unwanted = "host" if config.getoption("--gpu") else "gpu"
    items[:] = [item for item in items if not item.get_closest_marker(unwanted)]
    items.sort(key=lambda item: not item.get_closest_marker("gpu"))  # They take longest.


@pytest.fixture
def session(tmp_path):
    """A folder to record in. No test may leave a process or a ring behind."""
    session = Session(tmp_path)
    yield session
    for process in session.started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    assert session.close() == []


@pytest.fixture
def cuda(request):
    if not (KIT / "workload_cuda").exists():
        pytest.skip("built without the CUDA backend")
    stand_ins = {"LD_LIBRARY_PATH": f"{KIT / 'driver'}:{KIT / 'cupti'}"}
    env = {} if request.config.getoption("--gpu") else stand_ins
    return Backend("cuda", KIT / "workload_cuda", env, "cuLaunchKernel", "cuStreamSynchronize")


@pytest.fixture
def opencl(request, tmp_path):
    env = {"POCL_CACHE_DIR": str(KIT.parent / "pocl-cache")}
    if request.config.getoption("--gpu"):
        (tmp_path / "vendors").mkdir()
        (tmp_path / "vendors/nvidia.icd").write_text("libnvidia-opencl.so.1\n")
        # The toolkit's loader, which has no layers, may come first in the search path.
        env = {
            "OCL_ICD_VENDORS": str(tmp_path / "vendors"),
            "LD_PRELOAD": "/usr/lib/x86_64-linux-gnu/libOpenCL.so.1",
        }
    return Backend("opencl", KIT / "workload_opencl", env, "clEnqueueNDRangeKernel", "clFinish")


@pytest.fixture
def hsa(request):
    if not (KIT / "workload_hsa").exists():
        pytest.skip("built without the HSA backend")
    env = {"LD_LIBRARY_PATH": str(KIT / "hsa"), "WORKLOAD_KERNELS": str(KIT / "hsa/gfx90a.co")}
    if kernels := request.config.getoption("--amd"):
        env = {"WORKLOAD_KERNELS": kernels, "GPUREC_ROCM": "hsa"}
    return Backend("hsa", KIT / "workload_hsa", env, "hsa_kernel_dispatch", "hsa_signal_wait")


@pytest.fixture
def hip(request):
    """AMD's own HIP and ROCr, over the mock in tests/stand_ins/kfd."""
    program, env = KIT / "workload_hip", {"GPUREC_ROCM": "hsa", "ROCR_VISIBLE_DEVICES": "0"}
    if kernels := request.config.getoption("--amd"):
        program = Path(kernels).with_name(program.name)
    else:
        env["LD_PRELOAD"] = str(KIT / "kfd/libkfd.so")
    if not program.exists() or request.config.getoption("--gpu"):
        pytest.skip("no HIP")
    return Backend("hsa", program, env, "hsa_kernel_dispatch", "hsa_signal_wait")


@pytest.fixture
def rocr(request, hsa, hip):
    """A program with no HIP on that ROCr."""
    if request.config.getoption("--amd"):
        pytest.skip("that is the hsa fixture")
    return hsa.with_env(**hip.env, LD_LIBRARY_PATH=str(ROOT / "build/deps/rocm/lib"))


@pytest.fixture
def rocprofiler(request, hip):
    """The same with rocprofiler-sdk, for which tests/stand_ins/rocprofiler stands in."""
    backend = Backend("hsa", hip.program, hip.env, "hipLaunchKernel", "hipStreamSynchronize")
    if request.config.getoption("--amd"):
        rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
        if not (rocm / "lib/librocprofiler-sdk.so.1").exists():
            pytest.skip("this ROCm has no rocprofiler-sdk 1")
        return backend.with_env(GPUREC_ROCM="auto")
    register = KIT / "rocprofiler/librocprofiler-register.so"
    if not register.exists():
        pytest.skip("built without the rocprofiler-sdk backend")
    return backend.with_env(LD_PRELOAD=f"{hip.env['LD_PRELOAD']}:{register}", GPUREC_ROCM="auto")


@pytest.fixture(params=["cuda", "opencl"])
def backend(request):
    return request.getfixturevalue(request.param)
