why: >-
  The kernel kills a submission that runs too long, and the output is then wrong with no error. llama.cpp
  bounds a submission's FLOPs only on small AMD GPUs, and not at all in a graph that follows a small one.
  This bounds them on every AMD GPU, in every graph.
source: llama-cpp
