why: >-
  llama.cpp records the same Vulkan commands for every token. This resubmits one recording for as long as
  the graph stays the same.
source: llama-cpp
