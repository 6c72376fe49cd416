"""doctor and tune. tests/tools has the faulty devices and machines."""

import json
import re

import pytest
from tiny_gguf import write_tiny_gguf

SECTIONS = [
    "System",
    "Backends",
    "Drivers",
    "Device",
    "Kernels",
    "Memory",
    "Bandwidth",
    "Repeatability",
    "Model",
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("doctor") / "tiny.gguf")


def test_a_sound_device_passes_with_the_formats_of_a_model(trivet, model, device):
    report = json.loads(trivet("doctor", "--device", device, "-m", model, "--memory", "3M", "--json").stdout)
    findings = report["findings"]
    assert report["passed"]
    sections = list(dict.fromkeys(finding["section"] for finding in findings if finding["section"] != "Bus"))
    assert sections == SECTIONS + ([] if device == "CPU" else ["Speed"])
    details = {finding["subject"]: finding["detail"] for finding in findings}
    assert details["decode matvec"] == "F32"
    assert details["prompt attention"] == "head 64 F16/F16"
    assert details["patterns"].startswith("3.0 MiB")
    assert all(finding["bytes_per_second"] > 0 for finding in findings if finding["section"] == "Bandwidth")


def test_the_report_has_every_format_and_no_private_path(trivet):
    text = trivet("doctor", "--device", "CPU", "--memory", "1M").stdout
    assert "ok    prompt matmul: F32, F16, BF16, Q8_0, Q4_0, Q5_0, Q4_K, Q5_K, Q6_K, MXFP4, " in text
    assert "Failed checks: 0." in text
    assert f"{trivet.path.parent}/" not in text


def test_an_absent_device_fails_after_the_sections_that_explain_it(trivet):
    result = trivet("doctor", "--device", "CUDA99", check=False)
    assert result.returncode == 1
    assert re.search(r"^Drivers$.*^  FAIL .*CUDA99", result.stdout, re.MULTILINE | re.DOTALL)


def test_a_size_that_is_none_is_wrong_usage(trivet):
    result = trivet("doctor", "--memory", "lots", check=False)
    assert result.returncode == 2
    assert "--memory: 'lots' is not a size" in result.stderr


def test_tune_keeps_the_winners_that_it_prints(trivet, model, device, tmp_path):
    result = trivet("tune", "--device", device, "-m", model, env={"XDG_CACHE_HOME": tmp_path})
    files = list(tmp_path.glob("trivet/*"))
    if "nothing to tune" in result.stderr:
        assert (result.stdout, files) == ("", [])
        return
    printed = dict(re.findall(r"^(\w+ \w+) +(\S+) +[\d.]+ us  fastest$", result.stdout, re.MULTILINE))
    (shape,) = re.findall(
        r"^launch shape +(\d+) threads, (\d+) to a core .* chosen$", result.stdout, re.MULTILINE
    )
    (kept,) = (json.loads(file.read_text()) for file in files)
    assert kept["winners"] == printed
    assert list(kept["shapes"].values()) == [{"threads": int(shape[0]), "groups_per_core": int(shape[1])}]
