why: >-
  Before GFX10.3, RADV's LLVM back end loads one byte where the grid's three dimensions should be,
  and LLVM never finishes a shader that reads them.
source: mesa
fixes:
  compiler: llvm
  gfx: { before: gfx10.3 }
  mesa: { before: "26.1" }
fits:
  mesa: { from: "25.0", before: "25.3" }
