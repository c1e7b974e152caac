# The shader core of each GPU architecture. `ArchInfo` in src/arch.rs documents the keys.
#
# Every GFX level is an entry. A variant within a level is named after its first LLVM target, and a chip selects it
# with `arch` in gpus.yaml.
#
# The figures follow Mesa 25.2's ac_gpu_info.c and aco_ir.cpp, with one exception: Mesa limits Polaris and Vega M to 8
# waves per SIMD, and the emulator's estimates are calibrated with GFX8's 10.
gfx6: &gfx6
  wave_size: 64
  simd_count: 4
  max_waves_per_simd: 10
  vgprs_per_simd: 256
  sgprs_per_simd: 512
  lds_bytes: 65536
  max_workgroup_lds_bytes: 32768
  lds_granule_bytes: 256
  vector_cache_bytes: 16384
  l2_line_bytes: 64
  cp_dma_count_bits: 21
  has_wave32: false
  has_f16: false
  has_packed_f16: false
  has_dot_product: false
  has_op_sel: false
  has_lds_m0_limit: true
  has_smem_oob_access_bug: true
  has_buffer_size_in_bytes: false
  has_soffset_range_check: false
  supports_custom_kernels: true

gfx7: &gfx7
  <<: *gfx6
  max_workgroup_lds_bytes: 65536
  lds_granule_bytes: 512

gfx8: &gfx8
  <<: *gfx7
  sgprs_per_simd: 800
  has_f16: true
  has_smem_oob_access_bug: false
  has_buffer_size_in_bytes: true
  has_soffset_range_check: true

gfx9: &gfx9
  <<: *gfx8
  cp_dma_count_bits: 26
  has_packed_f16: true
  has_op_sel: true
  has_lds_m0_limit: false
  has_buffer_size_in_bytes: false

gfx906:
  <<: *gfx9
  has_dot_product: true

gfx10: &gfx10
  <<: *gfx9
  simd_count: 2
  max_waves_per_simd: 20
  vgprs_per_simd: 512
  sgprs_per_simd: 2560
  l2_line_bytes: 128
  has_wave32: true
  supports_custom_kernels: false

gfx1011:
  <<: *gfx10
  has_dot_product: true

gfx10.3: &gfx10_3
  <<: *gfx10
  max_waves_per_simd: 16
  sgprs_per_simd: 2048
  has_dot_product: true

gfx11: &gfx11
  <<: *gfx10_3
  vector_cache_bytes: 32768

gfx1100: &gfx1100
  <<: *gfx11
  vgprs_per_simd: 768

gfx11.5: *gfx11

gfx1151: *gfx1100

gfx12:
  <<: *gfx1100
  l2_line_bytes: 256
