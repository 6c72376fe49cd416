"""What a user gets from `cmake --install` and from CPack, after the installation has moved."""

import os
import re
import shlex
import subprocess
from pathlib import Path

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
    for library in ("markdown-it", "katex", "highlight.js"):
        assert "Copyright" in (prefix / "share" / "doc" / "trivet" / "licenses" / library).read_text()


def rpaths(file):
    return re.findall(r"PATH\).*\[(.*)\]", run("readelf", "--dynamic", file).stdout)


def test_every_module_is_there_and_none_looks_in_the_checkout(prefix, lib):
    built = {file.name for folder in ("backends", "kernels") for file in (BUILD / folder).glob("*.so")}
    modules = list((lib / "trivet").glob("*.so"))
    assert {file.name for file in modules} == built - {"libtrivet-kernels.so"}
    for file in [prefix / "bin" / "trivet", *lib.glob("*.so"), *modules]:
        if file.name.endswith("-hip.so"):
            assert not any(str(ROOT) in path for path in rpaths(file))
        else:
            assert rpaths(file) == (["$ORIGIN/sycl"] if file.name == "libtrivet-sycl.so" else []), file


def test_sycl_runs_on_the_installed_runtime(prefix, lib, model, answer):
    module = BUILD / "backends" / "libtrivet-sycl.so"
    if not module.exists():
        assert "SYCL" not in os.environ.get("TRIVET_TEST_DEVICES", "")
        pytest.skip("the SYCL backend was not built")
    # The toolchain's OpenCL driver for the processor stands in for a GPU's, and needs its own libstdc++.
    toolchain = Path(rpaths(module)[0])
    driver = {
        "OCL_ICD_VENDORS": ":".join(map(str, list(toolchain.glob("**/libintelocl.so"))[:1])),
        "LD_PRELOAD": ":".join(map(str, toolchain.glob("libstdc++.so.6"))),
    }
    flags = ["-m", model, "--device", "SYCL0", "-p", "Hi", "--temp", "0", "-n", "4"]
    result = run(prefix / "bin" / "trivet", "run", *flags, LD_DEBUG="libs", **driver)
    assert result.stdout.strip() == answer[:4]
    runtime = re.findall(r"calling init: (.*/lib(?:sycl|ur_|umf)[^/\n]*)", result.stderr)
    assert {Path(file).resolve().parent for file in runtime} == {lib / "trivet" / "sycl"}
    assert any(prefix.glob("share/doc/trivet/licenses/intel-sycl-runtime/*"))


def test_the_runtime_links_only_itself_and_what_the_package_depends_on(lib):
    runtime = list((lib / "trivet" / "sycl").glob("*.so*"))
    if not runtime:
        pytest.skip("the SYCL backend was not built")
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", *runtime).stdout))
    outside = {name.split(".")[0] for name in needed - {file.name for file in runtime}}
    always = {"ld-linux-x86-64", "libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"}
    assert outside - always == {"libhwloc", "libOpenCL", "libz"}


def test_systemd_accepts_the_service(prefix, tmp_path):
    unit = tmp_path / "trivet.service"
    text = (prefix / "lib" / "systemd" / "system" / unit.name).read_text()
    unit.write_text(text.replace("ExecStart=trivet ", f"ExecStart={BINARY} "))
    assert run("systemd-analyze", "verify", unit).stderr == ""
    # The exposure runs from 0 to 100, and a service without any hardening has over 90.
    run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)
    users = run(
        "systemd-sysusers", "--dry-run", "--root", tmp_path, prefix / "lib/sysusers.d/trivet.conf"
    ).stderr
    assert all(f"'{name}'" in users for name in ("trivet", "render", "video"))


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
    assert ("libhwloc15" in depends) == (BUILD / "backends" / "libtrivet-sycl.so").exists()
    assert "poppler-utils" in run("dpkg-deb", "--field", package, "Recommends").stdout

    run("dpkg-deb", "--extract", package, tmp_path)
    assert run(tmp_path / "usr" / "bin" / "trivet", "--version").stdout == trivet("--version").stdout
    assert (tmp_path / "usr" / "share" / "zsh" / "vendor-completions" / "_trivet").exists()
