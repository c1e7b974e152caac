#pragma once

#include "protocol.h"

// An error after which no result of this process can be trusted. The first one terminates the process.
using protocol::Fault;

// Exits with EXIT_GPU_FAULT. With a grace period it returns and the exit follows later, so the caller
// must discard its result.
void raise_fault(Fault fault);

// The runtime cannot call llama.cpp, whose console and log thread hold output that must precede a diagnosis.
struct OutputCallbacks {
  void (*restore_console)() = [] {};
  void (*flush_log)() = [] {};
};
inline OutputCallbacks output_callbacks;

// Null until a fault is raised.
const Fault* get_raised_fault();

// Delays the exit after a fault, so that a server can send its error responses.
void enable_fault_grace_period();

// While one exists, the grace period is extended, up to a limit.
struct FaultExitDelay {
  FaultExitDelay();
  FaultExitDelay(const FaultExitDelay&) = delete;
  FaultExitDelay& operator=(const FaultExitDelay&) = delete;
  ~FaultExitDelay();
};

// Returns only if no fault was raised.
void block_if_faulted();
