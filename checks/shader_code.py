"""shader_code.py LISTING EVENTS [--expect FAULT…]: finds what a PS4 cannot run in compiled shaders.

LISTING is what RADV prints under RADV_DEBUG=asm,cs,metashaders and llama.cpp under
GGML_VK_PIPELINE_STATS, and EVENTS is the engine's events file from the same run. It fails unless
exactly the expected kinds of fault are found.
"""

import argparse
import json
import re
import sys
from pathlib import Path

FAULTS = {
    "wide-lds": r"\bds_(?:read|write)\w*_b(?:96|128)\b",
    "flat": r"\bflat_(?:load|store|atomic)_",
    "scratch": r"^ggml_vulkan: +Scratch size: [1-9]",
}
# A positive control: without these, the patterns above could not match either.
REQUIRED_INSTRUCTIONS = {
    "narrow LDS reads": r"\bds_read\w*_b(?:32|64)\b",
    "buffer loads": r"\bbuffer_load_",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path)
    parser.add_argument("events", type=Path)
    parser.add_argument("--expect", nargs="*", choices=FAULTS, default=[])
    arguments = parser.parse_args()
    listing = arguments.listing.read_text(errors="replace")

    def count_matches(pattern: str) -> int:
        return len(re.findall(pattern, listing, re.MULTILINE))

    events = map(json.loads, arguments.events.read_text().splitlines())
    pipeline_count = sum(event["event"] == "compile_finished" for event in events)
    program_count = count_matches(r"\bs_endpgm\b")
    found = {fault: count_matches(pattern) for fault, pattern in FAULTS.items()}
    print(f"{pipeline_count} pipelines, {program_count} programs including RADV's own; {found}")

    for statistics in listing.split("pipeline stats for ")[1:]:
        if re.search(FAULTS["scratch"], statistics, re.MULTILINE):
            print(f"scratch in {statistics.split(':')[0]}")

    # There are no statistics of RADV's own shaders, only their code.
    statistics_count = count_matches(r"^ggml_vulkan: +Scratch size: ")
    if not 0 < pipeline_count <= statistics_count or program_count <= pipeline_count:
        sys.exit("the listing lacks some of llama.cpp's shaders, or RADV's own")
    for name, pattern in REQUIRED_INSTRUCTIONS.items():
        if not count_matches(pattern):
            sys.exit(f"the listing has no {name}")
    if {fault for fault in FAULTS if found[fault]} != set(arguments.expect):
        sys.exit(f"expected {arguments.expect or 'none of these'}")


if __name__ == "__main__":
    main()
