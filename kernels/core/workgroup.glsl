// The specialization constants of every shader. The host sets both from `ArchInfo`. Ids from 2 on are `Variant::constants`.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint WAVE_SIZE = 64;
