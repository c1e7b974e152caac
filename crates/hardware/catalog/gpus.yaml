# Every GPU family that RADV drives.
#
# ids: PCI device ids under vendor 1002. Raven2 shares Raven's; the CPU's model distinguishes them.
# arch: the entry of architectures.yaml, if it is not the one named after `gfx`.
# mesa: the family in RADV's device name. shaders: a class of shader-classes.yaml.
# cus: compute units of the typical card. bandwidth: GB/s of the fastest typical card.
# memory: GiB of RAM, if every machine with that APU has the same.
# recurrent-layers-hang: `fit` suggests no model that has such layers.
# simulated: the device of Mesa's DRM shim to start from, which must be of the same generation, and
# the kernel's family number and external revision by which Mesa recognises the chip.
# emulated: for GFX6 to GFX9. clock: MHz of the typical card. fast-fma: a fused multiply-add takes one
# issue slot instead of four. cached-bandwidth: GB/s from memory that the CPU caches, where that is reported.
# The PS4 Pro's clock under Linux is unknown, so its figure is fitted (docs/emulator.md).

- name: tahiti
  title: Radeon HD 7900, R9 280
  aliases: [hd7950, hd7970, r9-280, r9-280x]
  gfx: gfx6
  mesa: TAHITI
  ids: 6780 6784 6788 678a 6790-6792 6798-679b 679e 679f
  shaders: fp32
  cus: 32
  bandwidth: 288
  simulated: { like: pitcairn, family: 110, revision: 0x05 }
  emulated: { clock: 925, fast-fma: true }

- name: pitcairn
  title: Radeon HD 7800, R9 270, R7 370
  aliases: [hd7850, hd7870, r9-270, r9-270x, r7-370, curacao, trinidad]
  gfx: gfx6
  mesa: PITCAIRN
  ids: 6800-6802 6806 6808 6809 6810 6811 6816-6819 684c
  shaders: fp32
  cus: 20
  bandwidth: 179
  simulated: { like: pitcairn, family: 110, revision: 0x15 }
  emulated: { clock: 1000 }

- name: verde
  title: Radeon HD 7700, R7 250X
  aliases: [cape-verde, hd7750, hd7770]
  gfx: gfx6
  mesa: VERDE
  ids: 6820-682d 682f-6831 6835 6837-6839 683b 683d 683f
  shaders: fp32
  cus: 10
  bandwidth: 72
  simulated: { like: pitcairn, family: 110, revision: 0x29 }
  emulated: { clock: 1000 }

- name: oland
  title: Radeon R7 240, R7 250
  aliases: [r7-240]
  gfx: gfx6
  mesa: OLAND
  ids: 6600-6608 6610 6611 6613 6617 6620 6621 6623 6631
  shaders: fp32
  cus: 6
  bandwidth: 74
  simulated: { like: pitcairn, family: 110, revision: 0x3c }
  emulated: { clock: 1000 }

- name: hainan
  title: Radeon HD 8500M, R5 M330
  aliases: [sun]
  gfx: gfx6
  mesa: HAINAN
  ids: 6660 6663-6665 6667 666f
  shaders: fp32
  cus: 5
  bandwidth: 36
  simulated: { like: pitcairn, family: 110, revision: 0x46 }
  emulated: { clock: 850 }

- name: bonaire
  title: Radeon HD 7790, R7 260
  aliases: [hd7790, r7-260x, r7-360]
  gfx: gfx7
  mesa: BONAIRE
  ids: 6640 6641 6646 6647 6649 664d 6650 6651 6658 665c 665d 665f
  shaders: fp32
  cus: 14
  bandwidth: 104
  simulated: { like: bonaire, family: 120, revision: 0x15 }
  emulated: { clock: 1000 }

- name: hawaii
  title: Radeon R9 290, R9 390
  aliases: [grenada, r9-290, r9-290x, r9-390, r9-390x]
  gfx: gfx7
  mesa: HAWAII
  ids: 67a0-67a2 67a8-67aa 67b0 67b1 67b8-67ba 67be
  shaders: fp32
  cus: 44
  bandwidth: 384
  simulated: { like: bonaire, family: 120, revision: 0x28 }
  emulated: { clock: 1000, fast-fma: true }

- name: kaveri
  title: A-series 7000 APUs
  aliases: [spectre, spooky]
  gfx: gfx7
  mesa: KAVERI
  ids: 1304-1307 1309-1313 1315-1318 131b-131d
  apu: true
  shaders: fp32
  cus: 8
  bandwidth: 34
  simulated: { like: bonaire, family: 125, revision: 0x01 }
  emulated: { clock: 720 }

- name: kabini
  title: Athlon 5000, E- and A-series low-power APUs
  aliases: [mullins, beema, temash]
  gfx: gfx7
  mesa: KABINI
  ids: 9830-983f 9850-985f
  apu: true
  shaders: fp32
  cus: 2
  bandwidth: 15
  simulated: { like: bonaire, family: 125, revision: 0x81 }
  emulated: { clock: 600 }

- name: liverpool
  title: PlayStation 4 and PS4 Slim
  aliases: [ps4, ps4-slim]
  gfx: gfx7
  mesa: KAVERI
  ids: 9920 9922 9923
  apu: true
  memory: 8
  shaders: fp32
  cus: 18
  bandwidth: 176
  simulated: { like: bonaire, family: 125, revision: 0x61 }
  emulated: { clock: 800, cached-bandwidth: 18, ps4-faults: true }

- name: gladius
  title: PlayStation 4 Pro
  aliases: [ps4-pro]
  gfx: gfx7
  mesa: KAVERI
  ids: 9924
  apu: true
  memory: 8
  shaders: fp32
  cus: 36
  bandwidth: 218
  simulated: { like: bonaire, family: 125, revision: 0x71 }
  emulated: { clock: 550, cached-bandwidth: 18, ps4-faults: true }

- name: iceland
  title: Radeon R7 M260, 530
  aliases: [topaz]
  gfx: gfx8
  mesa: ICELAND
  ids: 6900-6903 6907
  shaders: fp32
  cus: 6
  bandwidth: 36
  simulated: { like: polaris10, family: 130, revision: 0x01 }
  emulated: { clock: 980 }

- name: tonga
  title: Radeon R9 285, R9 380
  aliases: [antigua, r9-285, r9-380]
  gfx: gfx8
  mesa: TONGA
  ids: 6920 6921 6928 6929 692b 692f 6930 6938 6939 693b
  shaders: fp32
  cus: 28
  bandwidth: 182
  simulated: { like: polaris10, family: 130, revision: 0x14 }
  emulated: { clock: 970 }

- name: carrizo
  title: A-series 8000 and 9000 APUs
  aliases: [bristol, bristol-ridge]
  gfx: gfx8
  mesa: CARRIZO
  ids: 9870 9874-9877
  apu: true
  shaders: fp32
  cus: 8
  bandwidth: 38
  simulated: { like: stoney, family: 135, revision: 0x01 }
  emulated: { clock: 800, fast-fma: true }

- name: fiji
  title: Radeon R9 Fury, R9 Nano
  aliases: [r9-fury]
  gfx: gfx8
  mesa: FIJI
  ids: 7300 730f
  shaders: fp32
  cus: 64
  bandwidth: 512
  simulated: { like: polaris10, family: 130, revision: 0x3c }
  emulated: { clock: 1050 }

- name: stoney
  title: A6 and A9 9000 APUs
  aliases: [stoney-ridge]
  gfx: gfx8
  mesa: STONEY
  ids: 98e4
  apu: true
  shaders: fp32
  cus: 3
  bandwidth: 17
  simulated: { like: stoney, family: 135, revision: 0x61 }
  emulated: { clock: 800 }

- name: polaris10
  title: Radeon RX 470, 480, 570, 580, 590
  aliases: [ellesmere, polaris20, polaris30, rx470, rx480, rx570, rx580, rx590]
  gfx: gfx8
  mesa: POLARIS10
  ids: 67c0-67c2 67c4 67c7-67ca 67cc 67cf 67d0 67d4 67d7 67df 6fdf
  shaders: fp32
  cus: 36
  bandwidth: 256
  simulated: { like: polaris10, family: 130, revision: 0x50 }
  emulated: { clock: 1340 }

- name: polaris11
  title: Radeon RX 460, RX 560
  aliases: [baffin, rx460, rx560]
  gfx: gfx8
  mesa: POLARIS11
  ids: 67e0 67e1 67e3 67e7-67e9 67eb 67ef 67ff
  shaders: fp32
  cus: 16
  bandwidth: 112
  simulated: { like: polaris12, family: 130, revision: 0x5a }
  emulated: { clock: 1275 }

- name: polaris12
  title: Radeon RX 540, RX 550
  aliases: [lexa, rx550]
  gfx: gfx8
  mesa: POLARIS12
  ids: 6980 6981 6985-6987 698f 6995 6997 699f
  shaders: fp32
  cus: 8
  bandwidth: 112
  simulated: { like: polaris12, family: 130, revision: 0x64 }
  emulated: { clock: 1183 }

- name: vegam
  title: Radeon RX Vega M
  aliases: [polaris22]
  gfx: gfx8
  mesa: VEGAM
  ids: 694c 694e 694f
  shaders: fp32
  cus: 24
  bandwidth: 205
  simulated: { like: polaris10, family: 130, revision: 0x6e }
  emulated: { clock: 1190 }

- name: vega10
  title: Radeon RX Vega 56, Vega 64
  aliases: [vega56, vega64]
  gfx: gfx9
  mesa: VEGA10
  ids: 6860-6864 6867-686f 687f
  shaders: fp16
  cus: 56
  bandwidth: 484
  simulated: { like: vega10, family: 141, revision: 0x01 }
  emulated: { clock: 1471, fast-fma: true }

- name: vega12
  title: Radeon Pro Vega 16, Vega 20
  gfx: gfx9
  mesa: VEGA12
  ids: 69a0-69a3 69af
  shaders: fp16
  cus: 20
  bandwidth: 189
  simulated: { like: vega10, family: 141, revision: 0x14 }
  emulated: { clock: 1283, fast-fma: true }

- name: vega20
  title: Radeon VII, Instinct MI50
  aliases: [radeon-vii, mi50]
  gfx: gfx9
  arch: gfx906
  mesa: VEGA20
  ids: 66a0-66a4 66a7 66af
  shaders: dot
  cus: 60
  bandwidth: 1024
  simulated: { like: vega10, family: 141, revision: 0x28 }
  emulated: { clock: 1750, fast-fma: true }

- name: raven
  title: Ryzen 2000 and 3000 APUs
  aliases: [picasso, raven-ridge]
  gfx: gfx9
  mesa: RAVEN
  ids: 15dd 15d8
  apu: true
  shaders: fp16
  cus: 11
  bandwidth: 47
  simulated: { like: raven, family: 142, revision: 0x01 }
  emulated: { clock: 1250, fast-fma: true }

- name: raven2
  title: Athlon 3000 APUs, Ryzen 3 3200U
  aliases: [dali]
  gfx: gfx9
  mesa: RAVEN2
  ids: 15dd 15d8
  apu: true
  shaders: fp16
  cus: 3
  bandwidth: 38
  simulated: { like: raven2, family: 142, revision: 0x81 }
  emulated: { clock: 1100, fast-fma: true }

- name: renoir
  title: Ryzen 4000 and 5000 APUs
  aliases: [cezanne, lucienne, barcelo]
  gfx: gfx9
  mesa: RENOIR
  ids: 15e7 1636 1638 164c
  apu: true
  shaders: fp16
  cus: 8
  bandwidth: 51
  simulated: { like: renoir, family: 142, revision: 0x91 }
  emulated: { clock: 1750, fast-fma: true }

- name: navi10
  title: Radeon RX 5600, RX 5700
  aliases: [rx5600, rx5600xt, rx5700, rx5700xt]
  gfx: gfx10
  mesa: NAVI10
  ids: 7310 7312 7318-731b 731e 731f
  shaders: fp16
  cus: 36
  bandwidth: 448
  recurrent-layers-hang: true
  simulated: { like: navi10, family: 143, revision: 0x01 }

- name: navi12
  title: Radeon Pro 5600M, BC-160
  gfx: gfx10
  arch: gfx1011
  mesa: NAVI12
  ids: 7360 7362
  shaders: dot
  cus: 36
  bandwidth: 512
  simulated: { like: navi10, family: 143, revision: 0x0a }

- name: navi14
  title: Radeon RX 5300, RX 5500
  aliases: [rx5500, rx5500xt]
  gfx: gfx10
  arch: gfx1011
  mesa: NAVI14
  ids: 7340 7341 7347 734f
  shaders: dot
  cus: 22
  bandwidth: 224
  simulated: { like: navi10, family: 143, revision: 0x14 }

- name: gfx1013
  title: BC-250
  aliases: [bc-250, cyan-skillfish]
  gfx: gfx10
  mesa: GFX1013
  ids: 13db 13f9-13fc 13fe 143f
  apu: true
  memory: 16
  shaders: fp16
  cus: 24
  bandwidth: 448
  simulated: { like: navi10, family: 143, revision: 0x84 }

- name: navi21
  title: Radeon RX 6800, RX 6900
  aliases: [rx6800, rx6900xt]
  gfx: gfx10.3
  mesa: NAVI21
  ids: 73a0-73a3 73a5 73a8 73a9 73ab-73af 73bf
  shaders: dot
  cus: 60
  bandwidth: 576
  simulated: { like: navi21, family: 143, revision: 0x28 }

- name: navi22
  title: Radeon RX 6700
  aliases: [rx6700xt]
  gfx: gfx10.3
  mesa: NAVI22
  ids: 73c0 73c1 73c3 73da-73df
  shaders: dot
  cus: 40
  bandwidth: 432
  simulated: { like: navi21, family: 143, revision: 0x32 }

- name: navi23
  title: Radeon RX 6600
  aliases: [rx6600, rx6600xt]
  gfx: gfx10.3
  mesa: NAVI23
  ids: 73e0-73e3 73e8-73ed 73ef 73ff
  shaders: dot
  cus: 28
  bandwidth: 280
  simulated: { like: navi21, family: 143, revision: 0x3c }

- name: navi24
  title: Radeon RX 6400, RX 6500
  aliases: [rx6400, rx6500xt]
  gfx: gfx10.3
  mesa: NAVI24
  ids: 7420-7424 743f
  shaders: dot
  cus: 16
  bandwidth: 144
  simulated: { like: navi21, family: 143, revision: 0x46 }

- name: vangogh
  title: Steam Deck
  aliases: [steam-deck]
  gfx: gfx10.3
  mesa: VANGOGH
  ids: 163f 1435
  apu: true
  memory: 16
  shaders: dot
  cus: 8
  bandwidth: 102
  simulated: { like: vangogh, family: 144, revision: 0x01 }

- name: rembrandt
  title: Ryzen 6000 APUs
  gfx: gfx10.3
  mesa: REMBRANDT
  ids: 164d 1681
  apu: true
  shaders: dot
  cus: 12
  bandwidth: 102
  simulated: { like: vangogh, family: 146, revision: 0x01 }

- name: raphael
  title: Ryzen 7000 and 9000 built-in graphics
  aliases: [mendocino]
  gfx: gfx10.3
  mesa: RAPHAEL_MENDOCINO
  ids: 13c0 1506 164e
  apu: true
  shaders: dot
  cus: 2
  bandwidth: 90
  simulated: { like: raphael_mendocino, family: 149, revision: 0x01 }

- name: navi31
  title: Radeon RX 7900
  gfx: gfx11
  arch: gfx1100
  mesa: NAVI31
  ids: 7448-744c 745e
  shaders: dot
  cus: 96
  bandwidth: 960
  simulated: { like: navi31, family: 145, revision: 0x01 }

- name: navi32
  title: Radeon RX 7700, RX 7800
  gfx: gfx11
  arch: gfx1100
  mesa: NAVI32
  ids: 7460 7461 7470 747e
  shaders: dot
  cus: 60
  bandwidth: 624
  simulated: { like: navi31, family: 145, revision: 0x20 }

- name: navi33
  title: Radeon RX 7600
  gfx: gfx11
  mesa: NAVI33
  ids: 73f0 7480 7481 7483 7487 7489 748b 7499
  shaders: dot
  cus: 32
  bandwidth: 288
  simulated: { like: navi31, family: 145, revision: 0x10 }

- name: phoenix
  title: Ryzen 7040 and 8040 APUs
  gfx: gfx11
  mesa: PHOENIX
  ids: 15bf 1900
  apu: true
  shaders: dot
  cus: 12
  bandwidth: 120
  simulated: { like: navi31, family: 148, revision: 0x01 }

- name: phoenix2
  title: Ryzen 7540U, 8500G
  gfx: gfx11
  mesa: PHOENIX2
  ids: 15c8 1901
  apu: true
  shaders: dot
  cus: 4
  bandwidth: 120
  simulated: { like: navi31, family: 148, revision: 0x80 }

- name: gfx1150
  title: Ryzen AI 300
  aliases: [strix-point]
  gfx: gfx11.5
  mesa: GFX1150
  ids: 150e
  apu: true
  shaders: dot
  cus: 16
  bandwidth: 128
  simulated: { like: gfx1150, family: 150, revision: 0x01 }

- name: gfx1151
  title: Ryzen AI Max
  aliases: [strix-halo]
  gfx: gfx11.5
  arch: gfx1151
  mesa: GFX1151
  ids: 1586
  apu: true
  shaders: dot
  cus: 40
  bandwidth: 256
  simulated: { like: gfx1150, family: 150, revision: 0xc0 }

- name: gfx1200
  title: Radeon RX 9060
  aliases: [navi44]
  gfx: gfx12
  mesa: GFX1200
  ids: 7590
  shaders: dot
  cus: 32
  bandwidth: 320
  simulated: { like: gfx1201, family: 152, revision: 0x40 }

- name: gfx1201
  title: Radeon RX 9070
  aliases: [navi48]
  gfx: gfx12
  mesa: GFX1201
  ids: 7550 7551
  shaders: dot
  cus: 64
  bandwidth: 645
  simulated: { like: gfx1201, family: 152, revision: 0x50 }

- name: lavapipe
  title: No GPU, Mesa's software Vulkan
  aliases: [software, llvmpipe]
  mesa: llvmpipe
  ids: ""
  shaders: fp32
