why: >-
  The PS4's GPUs are reported to return wrong data from 96- and 128-bit LDS accesses, which ACO
  emits. The patch goes by family, so a desktop Kaveri gets the narrower code too.
source: mesa
fixes:
  compiler: aco
  chips: [liverpool, gladius]
