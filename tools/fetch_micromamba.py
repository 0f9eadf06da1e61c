"""Install conda-forge's micromamba into a folder, for machines with no conda installer.

`./dev` runs this with the system's Python, before the environment exists.
"""

import asyncio
import os
import sys

import rattler


async def fetch(prefix: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1]))
    os._exit(0)  # rattler's worker threads can crash an interpreter that is shutting down
