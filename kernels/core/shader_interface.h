// Lets one header declare a shader's constants and push constants for both GLSL and C++.
#ifndef SHADER_INTERFACE_H
#define SHADER_INTERFACE_H

#ifdef __cplusplus
#include <cstdint>
using uint = uint32_t;
#define PUSH_CONSTANT_BLOCK(name) struct name
#else
#define PUSH_CONSTANT_BLOCK(name) layout(push_constant) uniform name
#endif

#endif
