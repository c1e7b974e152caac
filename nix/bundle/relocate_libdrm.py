"""relocate_libdrm.py DIRECTORY: points libdrm at the system's list of product names.

As published, it looks under conda's placeholder, and prints a warning on every run.
"""

import re
import sys
from pathlib import Path


def get_system_path(placeholder: re.Match[bytes]) -> bytes:
    return b"/usr/share/libdrm/amdgpu.ids".ljust(len(placeholder[0]), b"\0")


for file in Path(sys.argv[1]).glob("libdrm_amdgpu*"):
    file.write_bytes(re.sub(rb"/home/conda/[^\0]*/amdgpu.ids", get_system_path, file.read_bytes()))
