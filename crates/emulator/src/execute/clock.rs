//! A wave's elapsed clocks if it ran alone on the GPU: it issues in order, and stalls at `s_waitcnt`.

/// `vmcnt` has at most 6 bits.
const MAX_OUTSTANDING: usize = 1 << 6;

/// A ring buffer of the completion times of the latest accesses, which complete in order.
pub struct WaitCounter {
    completion_times: [u64; MAX_OUTSTANDING],
    issued_count: usize,
}

impl WaitCounter {
    fn get_completion_time(&self, outstanding_count: usize) -> u64 {
        self.issued_count
            .checked_sub(outstanding_count + 1)
            .map_or(0, |index| self.completion_times[index % MAX_OUTSTANDING])
    }

    /// `busy_clocks` is how long the access occupies its unit.
    pub fn issue(&mut self, now: u64, latency: u64, busy_clocks: u64) {
        self.completion_times[self.issued_count % MAX_OUTSTANDING] =
            (now + latency).max(self.get_completion_time(0)) + busy_clocks;
        self.issued_count += 1;
    }
}

impl Default for WaitCounter {
    fn default() -> Self {
        Self { completion_times: [0; MAX_OUTSTANDING], issued_count: 0 }
    }
}

#[derive(Default)]
pub struct WaveClock {
    pub now: u64,
    pub vmcnt: WaitCounter,
    pub lgkmcnt: WaitCounter,
}

impl WaveClock {
    pub fn reset(&mut self) {
        (self.now, self.vmcnt.issued_count, self.lgkmcnt.issued_count) = (0, 0, 0);
    }

    /// `s_waitcnt`: stalls until at most this many accesses of each kind are outstanding.
    pub fn wait(&mut self, vmcnt: usize, lgkmcnt: usize) {
        self.now = self.now.max(self.vmcnt.get_completion_time(vmcnt));
        self.now = self.now.max(self.lgkmcnt.get_completion_time(lgkmcnt));
    }
}
