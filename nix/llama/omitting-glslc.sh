#!/bin/sh
# glslc, but a shader whose command line holds a word of $omit comes out blank.
for word in ${omit-}; do
  case "$*" in *"$word"*)
    while [ "$1" != -o ]; do shift; done
    head -c 20 /dev/zero > "$2"
    exit
  esac
done
exec glslc "$@"
