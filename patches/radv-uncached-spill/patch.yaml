why: >-
  On an APU, what does not fit the carve-out goes to memory that the CPU caches, which a PS4 is
  reported to read at a ninth of the speed. This asks for uncached memory; RADV_CACHED_SPILL=1 does not.
source: mesa
fits:
  mesa: { from: "25.0", before: "26.2" }
