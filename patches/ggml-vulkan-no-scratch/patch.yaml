why: >-
  A PS4 is reported not to support scratch memory. Flash attention with heads of 256 or more, and some
  matmuls with up to 8 columns, would spill to it. On that family they process fewer rows per workgroup,
  unless GGML_VK_ALLOW_SCRATCH is set.
source: llama-cpp
