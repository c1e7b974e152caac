// Creates the pipelines of custom kernels, and records their dispatches into the back end's command buffers.
#pragma once

#include "core/fused_op.h"
#include "device.h"

// Converts the interleaved tensors that `nodes` access to ggml's layout, except for those in `kept`.
void restore_layouts(ggml_backend_vk_context* context, vk_context& commands, std::span<ggml_tensor* const> nodes,
                     std::span<const ggml_tensor* const> kept);

void record_fused_op(ggml_backend_vk_context* context, vk_context& commands, const FusedOp& fused);
