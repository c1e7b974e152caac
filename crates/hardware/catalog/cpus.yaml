# CPUs by GCC's -march name. A CPU has the features of the one it `extends`, and those it `adds`,
# named as in /proc/cpuinfo. Only features that a compiler uses without intrinsics are listed.
#
# without: AMD-only extensions, which are turned off so that any build machine can run the result.
# common: llama.cpp's code outside the CPU back end is built for the last such CPU whose features
# the host has, so that hosts share that long build.
# families: the `cpu family` numbers for which `detect` picks this name.
# conda-forge's libraries use SSE3, so that is the minimum.
- { march: x86-64, adds: [pni], common: true }
- { march: k8, aliases: [athlon64, opteron], extends: x86-64, without: [3dnow] }
- { march: core2, aliases: [penryn], extends: x86-64, adds: [ssse3] }
- { march: amdfam10, aliases: [barcelona, phenom], extends: x86-64, adds: [popcnt, abm], without: [sse4a, 3dnow], families: [16, 18] }
- { march: btver1, aliases: [bobcat], extends: core2, adds: [popcnt, abm], without: [sse4a], families: [20] }
- { march: x86-64-v2, extends: core2, adds: [sse4_1, sse4_2, popcnt] }
- { march: nehalem, extends: x86-64-v2 }
- { march: westmere, extends: x86-64-v2 }
- { march: silvermont, extends: x86-64-v2, adds: [movbe] }
- { march: goldmont, extends: silvermont }
- { march: sandybridge, extends: x86-64-v2, adds: [avx] }
- { march: ivybridge, extends: sandybridge, adds: [f16c] }
- { march: bdver1, aliases: [bulldozer], extends: sandybridge, adds: [abm], without: [sse4a, xop, fma4], families: [21] }
- { march: btver2, aliases: [jaguar, puma], extends: ivybridge, adds: [abm, bmi1, movbe], without: [sse4a], families: [22], common: true }
- { march: bdver2, aliases: [piledriver], extends: bdver1, adds: [f16c, fma, bmi1], without: [sse4a, xop, fma4, tbm], families: [21] }
- { march: bdver3, aliases: [steamroller], extends: bdver2, without: [sse4a, xop, fma4, tbm] }
- { march: x86-64-v3, extends: btver2, adds: [avx2, bmi2, fma] }
- { march: bdver4, aliases: [excavator], extends: x86-64-v3, without: [sse4a, xop, fma4, tbm], families: [21] }
- { march: haswell, extends: x86-64-v3 }
- { march: broadwell, extends: haswell, adds: [adx] }
- { march: skylake, aliases: [kabylake, coffeelake], extends: broadwell }
- { march: alderlake, aliases: [raptorlake], extends: broadwell, adds: [avx_vnni, gfni] }
- { march: znver1, aliases: [zen, zen1, zen+], extends: broadwell, without: [sse4a], families: [23] }
- { march: znver2, aliases: [zen2], extends: znver1, without: [sse4a] }
- { march: znver3, aliases: [zen3], extends: znver1, without: [sse4a], families: [25, 26] }
- { march: x86-64-v4, extends: x86-64-v3, adds: [avx512f, avx512bw, avx512cd, avx512dq, avx512vl] }
- march: znver4
  aliases: [zen4]
  extends: x86-64-v4
  adds: [adx, gfni, avx512_bf16, avx512_bitalg, avx512ifma, avx512vbmi, avx512_vbmi2, avx512_vnni, avx512_vpopcntdq]
  without: [sse4a]
  families: [25, 26]
- { march: znver5, aliases: [zen5], extends: znver4, adds: [avx_vnni], without: [sse4a], families: [26] }
