why: >-
  RADV's LLVM back end reads a uniform block one dword at a time. Our kernels take every input that
  way, and are slower without this.
source: mesa
fits:
  mesa: { from: "25.0", before: "26.2" }
