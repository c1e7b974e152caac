why: >-
  One operation on a full ubatch can exceed the kernel's timeout on a small GPU. This adds a callback
  through which the engine lowers the ubatch size for each batch.
source: llama-cpp
