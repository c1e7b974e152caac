why: >-
  A PS4 is reported not to support scratch memory, to which LLVM spills registers in a few shaders.
  Those are compiled again without LLVM's scheduler, unless RADV_LLVM_SCRATCH=1.
source: mesa
fixes:
  compiler: llvm
  chips: [liverpool, gladius]
fits:
  mesa: { from: "25.0", before: "25.3" }
