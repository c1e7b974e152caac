#!/bin/sh
# This glslc fails on NVIDIA's cooperative matrices and on 4-bit floats, so the wrapper reports them as unsupported.
case "$*" in *feature-tests/coopmat2* | *feature-tests/float_e*)
  printf 'extension not supported: GL_%s\n' NV_cooperative_matrix2 \
    NV_cooperative_matrix_decode_vector EXT_float_e2m1 EXT_float_e4m3 >&2
  exit 1
esac
exec glslc "$@"
