why: >-
  Two values from the kernel affect a shader's code but are not in RADV's cache key, so code compiled
  ahead on the simulated GPU could be used on a card where it is wrong. Without this patch no caches ship.
source: mesa
fits:
  mesa: { from: "25.0", before: "25.3" }
