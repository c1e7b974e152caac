#pragma once

// Each prints JSON that the launcher evaluates.
int probe_devices(int argc, char** argv);
int probe_logits(int argc, char** argv);
int probe_settings(int argc, char** argv);
int probe_text(int argc, char** argv);

int precompile_shaders(int argc, char** argv);
