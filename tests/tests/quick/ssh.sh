#!/bin/sh
# A mock of ssh: runs the last argument locally, in the home directory.
shift $(($# - 1))
cd && exec sh -c "$1"
