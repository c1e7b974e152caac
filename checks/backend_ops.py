"""backend_ops.py COMMAND…: runs test-backend-ops, going on after a case that stops it."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

RESULT = re.compile(r"(\w+)\(.*\): .*(OK|FAIL)$")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The exit status after every case has run, if any of them failed.
STATUS_SOME_FAILED = 1


def main(command: list[str]) -> int:
    passed: Counter[str] = Counter()
    failure_count = 0
    first_index = int(os.environ.get("OPS_FIRST", "0"))
    with tempfile.TemporaryDirectory() as directory:
        progress = Path(directory, "progress")
        while True:
            progress.write_text("-1")
            selection = {"OPS_FIRST": str(first_index), "OPS_PROGRESS": str(progress)}
            done = subprocess.run(
                [*command, "-b", "Vulkan0"],
                env=os.environ | selection,
                capture_output=True,
                text=True,
            )
            for line in COLOUR.sub("", done.stdout).splitlines():
                result = RESULT.search(line)
                if result and result[2] == "OK":
                    passed[result[1]] += 1
                elif result:
                    failure_count += 1
                    print(line, flush=True)
            if done.returncode in (0, STATUS_SOME_FAILED):
                break
            aborted_index = int(progress.read_text())
            print(f"case {aborted_index} aborted: {done.stderr.strip()[-400:]}", flush=True)
            failure_count += 1
            if aborted_index < first_index:
                break
            first_index = aborted_index + 1
    print(f"cases of {len(passed)} operators: {passed.total()} passed, {failure_count} failed")
    return int(failure_count > 0 or not passed or done.returncode != 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
