# TeraScale: the generations before GCN, for which no Vulkan driver exists.
names: [terascale, r600, r700, rv610, rv630, rv670, rv710, rv730, rv740, rv770, rs780, rs880,
  evergreen, cedar, redwood, juniper, cypress, hemlock, palm, sumo, northern-islands, barts, turks,
  caicos, cayman, aruba, trinity, richland, llano, hd4850, hd4870, hd5450, hd5770, hd5850, hd5870,
  hd6450, hd6670, hd6850, hd6870, hd6950, hd6970]
ids: 6700-677b 6840-6859 6880-68fe 9400-95cf 9610-964f 9710-9715 9802-980a 9900-9919 9990-99a4
