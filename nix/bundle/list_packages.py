"""Prints the name, version and licence of each package in a package-lock.json on stdin."""

import json
import sys

for path, package in json.load(sys.stdin)["packages"].items():
    name = path.rpartition("node_modules/")[2] or "llama-ui"
    print(name, package.get("version"), package.get("license"))
