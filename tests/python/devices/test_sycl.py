"""What the SYCL backend hands to its runtime."""

import os
import re
import subprocess

import pytest

FLOAT64 = re.compile(r"OpCapability Float64\b")


@pytest.fixture
def sycl(trivet):
    if '"SYCL0"' not in trivet("devices", "--json").stdout:
        assert "SYCL0" not in os.environ.get("TRIVET_TEST_DEVICES", ""), trivet("devices").stdout
        pytest.skip("SYCL0 is absent; scripts/test --sycl installs it")
    return "SYCL0"


def test_each_kernel_is_an_image_of_its_own_without_doubles(trivet, sycl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trivet("devices", env={"SYCL_DUMP_IMAGES": 1})
    images = list(tmp_path.glob("*.spv"))
    assert len(images) > 100
    for image in images:
        text = subprocess.run(["spirv-dis", image], capture_output=True, text=True, check=True).stdout
        assert text.count("OpEntryPoint") == 1
        assert not FLOAT64.search(text), re.search(r"OpEntryPoint.*", text)[0]


def test_one_op_compiles_one_kernel_in_a_context_of_one_device(trivet, sycl, monkeypatch):
    monkeypatch.setenv("SYCL_UR_TRACE", "2")
    monkeypatch.setenv("SYCL_CACHE_PERSISTENT", "0")
    monkeypatch.setenv("TRIVET_TEST_DEVICES", sycl)
    command = [trivet.path.with_name("test_ops"), "--gtest_filter=Rows.Gather*"]
    trace = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True
    ).stdout
    assert len(re.findall(r"urProgramCreateWith(?:IL|Binary)\(.*UR_RESULT_SUCCESS", trace)) == 1
    assert set(re.findall(r"urContextCreate\(\.DeviceCount = (\d+)", trace)) == {"1"}


def test_the_device_selector_is_honoured(trivet, sycl):
    assert sycl not in trivet("devices", "--json", env={"ONEAPI_DEVICE_SELECTOR": "!*:*"}).stdout
