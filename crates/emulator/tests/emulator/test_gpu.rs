//! An emulated GPU with one buffer, which holds the packets, the code and the data.

use oldiron_emulator::generation::Generation;
use oldiron_emulator::kernel_driver::{KernelDriver, SubmitError};
use oldiron_emulator::memory::{Mapping, MemoryDomain};
use oldiron_emulator::pm4::IndirectBuffer;
use oldiron_emulator::profile::Ring;
use oldiron_emulator::settings::{Chip, Options};

use crate::assembler::assemble;

pub const BASE_ADDRESS: u32 = 0x10_0000;
pub const BUFFER_DWORDS: usize = 0x4000;
const CODE_OFFSET: usize = 0x1000;
/// In dwords. `s[0:3]` is a descriptor of the 4,096 bytes from here, and `s[4:5]` is their address.
pub const DATA_OFFSET: usize = 0x2000;
pub const DATA_ADDRESS: u32 = BASE_ADDRESS + 4 * DATA_OFFSET as u32;

pub fn create_chip(generation: Generation) -> Chip {
    Chip {
        name: "test".into(),
        generation,
        compute_unit_count: 18,
        clock_mhz: 800,
        vram_bytes: 1 << 20,
        gtt_bytes: 1 << 20,
        bandwidth: 176,
        uncached_bandwidth: 176,
        cached_bandwidth: 18,
        fast_fma: false,
        ps4_faults: false,
    }
}

pub fn build_packet(opcode: u32, body: &[u32]) -> Vec<u32> {
    [&[3 << 30 | (body.len() as u32 - 1) << 16 | opcode << 8], body].concat()
}

pub fn build_barrier() -> Vec<u32> {
    build_packet(0x46, &[0x407])
}

pub struct TestGpu {
    pub driver: KernelDriver,
    pub generation: Generation,
    pub words: Vec<u32>,
    code_end: usize,
    pub workgroup_size: u32,
    pub workgroup_count: u32,
    pub preserves_denormals: bool,
}

impl TestGpu {
    pub fn new(generation: Generation) -> Self {
        Self::with_options(create_chip(generation), Options::default())
    }

    pub fn with_options(chip: Chip, options: Options) -> Self {
        let (generation, mut words) = (chip.generation, vec![0; BUFFER_DWORDS]);
        let mut driver = KernelDriver::new(chip, options);
        let mapping = Mapping {
            address: BASE_ADDRESS.into(),
            bytes: 4 * BUFFER_DWORDS as u64,
            host: words.as_mut_ptr().cast(),
            domain: MemoryDomain::Vram,
        };
        // SAFETY: `words` lives as long as the driver, and is never reallocated.
        unsafe { driver.memory.map(mapping) };
        Self {
            driver,
            generation,
            words,
            code_end: CODE_OFFSET,
            workgroup_size: 64,
            workgroup_count: 1,
            preserves_denormals: false,
        }
    }

    /// Returns the packets that run `code` with 32 VGPRs, 1 KiB of LDS (512 bytes on GFX6), and the workgroup ID in
    /// `s6`.
    pub fn build_dispatch_from_code(&mut self, code: &[u32]) -> Vec<u32> {
        let start = self.code_end;
        self.words[start..][..code.len()].copy_from_slice(code);
        self.code_end += code.len().next_multiple_of(64);
        let mode = if self.preserves_denormals { 0xf0 } else { 0xc0 };
        [
            build_packet(0x76, &[0x207, self.workgroup_size, 1, 1]),
            build_packet(0x76, &[0x20c, (BASE_ADDRESS + 4 * start as u32) >> 8, 0]),
            build_packet(0x76, &[0x212, 7 | 3 << 6 | mode << 12, 6 << 1 | 1 << 7 | 2 << 15]),
            build_packet(0x76, &[0x240, DATA_ADDRESS, 0, 4096, 0x27fac, DATA_ADDRESS, 0]),
            build_packet(0x15, &[self.workgroup_count, 1, 1, 5]),
        ]
        .concat()
    }

    pub fn build_dispatch(&mut self, program: &str) -> Vec<u32> {
        self.build_dispatch_from_code(&assemble(self.generation, program))
    }

    /// The error is the message with which the run would stop.
    pub fn submit(&mut self, packets: &[u32]) -> Result<(), String> {
        self.words[..packets.len()].copy_from_slice(packets);
        let result = self
            .driver
            .submit(Ring::Graphics, &[IndirectBuffer { address: BASE_ADDRESS.into(), dword_count: packets.len() }]);
        result.map_err(|error| match error {
            SubmitError::Fatal(error) => error.to_string(),
            other => format!("{other:?}"),
        })
    }

    pub fn run(&mut self, program: &str) -> Result<(), String> {
        let packets = [self.build_dispatch(program), build_barrier()].concat();
        self.submit(&packets)
    }

    pub fn get_data(&self) -> &[u32] {
        &self.words[DATA_OFFSET..]
    }
}
