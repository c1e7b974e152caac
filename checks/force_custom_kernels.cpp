// Linked into each test program, whose tensors are too small for the custom kernels to be selected on merit.
#include "core/settings.h"

static const ScopedKernelSelection FORCED(KernelSelection::ALWAYS);
