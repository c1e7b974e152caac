why: >-
  FLAT instructions are reported to hang the PS4's GPUs, so ACO reaches memory by address as it does
  on GFX6. LLVM does so already. The patch goes by family; ACO_DEBUG=flat turns it off.
source: mesa
fixes:
  compiler: aco
  chips: [liverpool, gladius]
