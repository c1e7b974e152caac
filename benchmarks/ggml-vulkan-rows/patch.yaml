why: >-
  For calibration only. GGML_VK_K_QUANT_ROWS sets how many rows of a K-quant matrix one workgroup
  multiplies on GCN. An owner has timed four values, and the emulator's estimates are compared with those.
source: llama-cpp
