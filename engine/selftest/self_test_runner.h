#pragma once

#include <vector>

#include "kernels.h"

// Runs the self-test cases of kernels/ on the best GPU or on the CPU. It sets `is_minimal` and `is_dry_run` of `config`.
std::vector<CaseResult> run_self_test(bool uses_gpu, SelfTestConfig config);
