#pragma once

#include "llama.h"

// Whether the file is a vision or audio encoder, which llama.cpp calls a projector or mmproj.
bool is_encoder_file(const char* path);

// Encodes inputs of several sizes, and decodes their embeddings with `model`.
bool precompile_encoder(const char* path, llama_model* model);
