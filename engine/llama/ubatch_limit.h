#pragma once

// From this call on, llama.cpp decodes a batch in ubatches smaller than `-ub` where one operation
// would otherwise exceed get_multiplication_budget().
void install_ubatch_limit();
