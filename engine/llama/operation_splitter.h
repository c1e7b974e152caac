#pragma once

#include "ggml-backend.h"

// Embedding models and encoders need their whole input in one graph, and one operation of it can
// exceed the kernel's timeout. The output columns of a matrix product and the queries of attention are
// independent, so such an operation is computed in slices, each in a submission of its own.

// Does nothing for a back end that is not Vulkan, or that already has the splitter.
void install_operation_splitter(ggml_backend_t backend);
