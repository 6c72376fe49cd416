"""What a user gets from `cmake --install` and from CPack, after the installation has moved."""

import json
import os
import re
import shlex
import subprocess

import pytest
from locations import BINARY, ROOT
from tiny_gguf import write_tiny_gguf

BUILD = BINARY.parent
KERNEL_PROGRAM = ROOT / "tests" / "library" / "c_api_test.c"


def run(*command, **variables):
    """Outside the checkout, and with no library path but the one that is given."""
    environment = {**os.environ, "LD_LIBRARY_PATH": "", **variables}
    result = subprocess.run(command, env=environment, cwd="/", capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved away")


@pytest.fixture(scope="module")
def lib(prefix):
    return next(prefix.rglob("libtrivet.so")).parent


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("model") / "tiny.gguf")


@pytest.fixture(scope="module")
def answer(trivet, model):
    return trivet("run", "-m", model, "--device", "CPU", "-p", "Hi", "--temp", 0, "-n", 200).stdout


def test_the_program_finds_its_modules_through_a_link(trivet, prefix, model, answer, tmp_path):
    program = tmp_path / "link"
    program.symlink_to(prefix / "bin" / "trivet")
    assert run(program, "--version").stdout == trivet("--version").stdout
    flags = ["-m", model, "--device", "CPU", "-p", "Hi", "--temp", "0", "-n", "200"]
    assert run(program, "run", *flags).stdout == answer


def test_the_licence_and_the_notice_are_there(prefix):
    for name in ("LICENSE", "NOTICE"):
        assert (prefix / "share" / "doc" / "trivet" / name).read_text() == (ROOT / name).read_text()


def test_every_module_is_there_and_only_hip_has_an_rpath(prefix, lib):
    built = {file.name for folder in ("backends", "kernels") for file in (BUILD / folder).glob("*.so")}
    modules = list((lib / "trivet").iterdir())
    assert {file.name for file in modules} == built - {"libtrivet-kernels.so"}
    for file in [prefix / "bin" / "trivet", *lib.glob("*.so"), *modules]:
        paths = re.findall(r"PATH\).*\[(.*)\]", run("readelf", "--dynamic", file).stdout)
        assert not paths or (file.name.endswith("-hip.so") and str(ROOT) not in paths[0]), file


def test_sycl_needs_its_runtime_on_the_library_path(prefix):
    module = BUILD / "backends" / "libtrivet-sycl.so"
    if not module.exists():
        assert "SYCL" not in os.environ.get("TRIVET_TEST_DEVICES", "")
        pytest.skip("the SYCL backend was not built")
    program = prefix / "bin" / "trivet"
    if "libsycl" not in run("/sbin/ldconfig", "--print-cache").stdout:
        assert re.search(r"No SYCL device: .*did not load.*oneAPI", run(program, "devices").stderr)
    runtime = re.search(r"RPATH.*\[(.*)\]", run("readelf", "--dynamic", module).stdout)[1]
    path = ":".join(filter(None, [runtime, os.environ.get("LD_LIBRARY_PATH")]))
    devices = json.loads(run(program, "devices", "--json", LD_LIBRARY_PATH=path).stdout)
    assert "SYCL0" in [device["name"] for device in devices]


def test_the_library_exports_its_header_and_nothing_else(prefix, lib):
    declared = re.findall(r"\b(trivet_\w+)\(", (prefix / "include" / "trivet" / "trivet.h").read_text())
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", lib / "libtrivet.so").stdout
    assert sorted(exported.split()) == sorted(declared)
    assert "soname: [libtrivet.so.0]" in run("readelf", "--dynamic", lib / "libtrivet.so").stdout


def test_find_package(prefix, model, answer, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(Both C)
        add_subdirectory("{prefix}/share/doc/trivet/examples" examples)
        find_package(Trivet REQUIRED)
        add_executable(kernels "{KERNEL_PROGRAM}")
        target_link_libraries(kernels Trivet::kernels)
    """)
    build = tmp_path / "build"
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    asked = run(build / "examples" / "ask", model, "Hi", "CPU")
    assert (asked.stdout, asked.stderr) == (answer, "")
    run(build / "kernels")


def test_pkg_config(lib, model, answer, tmp_path):
    for source, package in [(ROOT / "examples" / "ask.c", "trivet"), (KERNEL_PROGRAM, "trivet-kernels")]:
        flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=lib / "pkgconfig").stdout
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
        run("cc", *strict, source, *shlex.split(flags), "-o", tmp_path / package)
    assert run(tmp_path / "trivet", model, "Hi", "CPU", LD_LIBRARY_PATH=lib).stdout == answer
    run(tmp_path / "trivet-kernels", LD_LIBRARY_PATH=lib)


def test_the_debian_package_needs_no_gpu_runtime(trivet, tmp_path):
    if not os.access("/etc/debian_version", os.R_OK):
        pytest.skip("this system is not Debian's kin")
    quickly = ["-G", "DEB", "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=none"]
    run("cpack", "--config", BUILD / "CPackConfig.cmake", *quickly, "-B", tmp_path)
    (package,) = tmp_path.glob("*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert "libpcre2" in depends and "libfmt" in depends
    assert not re.search("mpi|hip|rocm|cuda|nvidia|intel|sycl", depends)

    run("dpkg-deb", "--extract", package, tmp_path)
    assert run(tmp_path / "usr" / "bin" / "trivet", "--version").stdout == trivet("--version").stdout
    assert (tmp_path / "usr" / "share" / "zsh" / "vendor-completions" / "_trivet").exists()
