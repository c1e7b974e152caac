why: >-
  Adds the hooks through which kernels/ replaces nodes of a graph, repacks weights and verifies fusions.
  Those kernels read their inputs as uniforms, which barriers must then cover.
source: llama-cpp
