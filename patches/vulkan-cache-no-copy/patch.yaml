why: >-
  On every start, Mesa would compress each precompiled shader that it is given and write it to its disk
  cache.
source: mesa
fits:
  mesa: { from: "25.0", before: "26.2" }
