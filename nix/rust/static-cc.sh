#!/bin/sh
# This glibc's libpthread.a redefines parts of libc.a, so it has to come first, and whole.
exec cc -Wl,--whole-archive -l:libpthread.a -Wl,--no-whole-archive "$@"
