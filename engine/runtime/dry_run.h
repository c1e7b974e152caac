#pragma once

// While set, command buffers are recorded and pipelines are compiled, but no command buffer is submitted.
inline bool is_dry_run = false;

// While set, a model's weights are neither read nor uploaded.
inline bool should_skip_weights = false;
