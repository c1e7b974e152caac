#pragma once

// Waits until Mesa has written every compiled shader to its cache. Nothing may use Vulkan afterwards.
void flush_shader_cache();
