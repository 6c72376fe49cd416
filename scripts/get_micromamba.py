"""Installs micromamba from conda-forge. Usage: get_micromamba.py PREFIX CACHE"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, cache: Path) -> None:
    packages = await rattler.solve(
        ["conda-forge"],
        ["micromamba>=2"],
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, prefix, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
