# GPUs with the same features share one set of shaders.
#
# omit: substrings of the glslc command line of shaders that the class cannot run.
# env: stops llama.cpp from requesting those shaders, whatever features the driver advertises.
fp32:
  omit: [-DFLOAT16=1, _dot2, _int8, _q8_1]
  env:
    GGML_VK_DISABLE_F16: "1"
    GGML_VK_DISABLE_DOT2: "1"
    GGML_VK_DISABLE_INTEGER_DOT_PRODUCT: "1"
fp16:
  omit: [_dot2, _int8, _q8_1]
  env:
    GGML_VK_DISABLE_DOT2: "1"
    GGML_VK_DISABLE_INTEGER_DOT_PRODUCT: "1"
dot:
  omit: []
  env: {}
