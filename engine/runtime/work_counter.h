#pragma once

#include <cstdint>

// The run limit counts sustained GPU work in any program. A token's work is its context length, up to
// a maximum, so short completions count little and a long one counts in proportion to its length.
uint64_t get_token_work(int position);

// Adds to this boot's total, which every process shares through `work_counter_file`.
void add_work(uint64_t work);
