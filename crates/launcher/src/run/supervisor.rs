//! Supervises an engine process until it exits or stalls.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use oldiron_formats::report::ShaderCache;
use oldiron_hardware::failure::{Cause, Failure};
use oldiron_protocol::{self as protocol, Event};
use procfs_core::FromRead;
use procfs_core::process::{Io, Stat};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::de::DeserializeOwned;

use crate::run::engine_command::EngineCommand;
use crate::run::exit_status;
use crate::state::bundle::Bundle;

/// A process whose only activity is page faults and disk reads may last this many stall timeouts.
const ACTIVITY_TIMEOUT_FACTOR: u32 = 30;
const MAX_LOG_BYTES: u64 = 4 << 20;

/// In memory, so that a full disk cannot fail a test.
pub fn create_memory_file() -> Result<File> {
    Ok(memfd_create("oldiron", MemfdFlags::CLOEXEC)?.into())
}

/// Opening this path gives a separate file offset, so a reader does not move the writer's.
pub fn get_proc_path(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

fn read_tail(file: &File) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Ok(mut reader) = File::open(get_proc_path(file)) {
        let length = reader.metadata().map_or(0, |it| it.len());
        let _ = reader.seek(SeekFrom::Start(length.saturating_sub(MAX_LOG_BYTES)));
        let _ = reader.read_to_end(&mut bytes);
    }
    bytes
}

/// A value, and the time of its last change.
struct Sample<T> {
    value: T,
    changed_at: Instant,
}

impl<T> Sample<T> {
    fn new(value: T) -> Self {
        Self { value, changed_at: Instant::now() }
    }
}

/// A process's cumulative counters. Each is None if /proc does not show it.
#[derive(Default, PartialEq)]
struct Activity {
    page_fault_count: Option<u64>,
    disk_read_bytes: Option<u64>,
}

impl Activity {
    fn read(pid: u32) -> Self {
        let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok();
        Self {
            page_fault_count: stat.map(|stat| stat.minflt + stat.cminflt + stat.majflt),
            disk_read_bytes: Io::from_file(format!("/proc/{pid}/io")).ok().map(|io| io.read_bytes),
        }
    }
}

/// The events that the engine has appended to its events file so far.
struct EventLog {
    reader: BufReader<File>,
    /// The start of a line whose end has not been written yet.
    partial_line: Vec<u8>,
    events: Vec<Event>,
}

impl EventLog {
    fn read_new_events(&mut self) {
        while self.reader.read_until(b'\n', &mut self.partial_line).is_ok() && self.partial_line.ends_with(b"\n") {
            self.events.extend(serde_json::from_slice::<Event>(&self.partial_line).ok());
            self.partial_line.clear();
        }
    }
}

/// The process is killed when this value is dropped, or when the launcher exits.
pub struct SupervisedProcess {
    child: Child,
    stdout: File,
    stderr: File,
    event_log: EventLog,
    stall_timeout: Duration,
    /// How many bytes of output and events it has written.
    written_bytes: Sample<u64>,
    activity: Sample<Activity>,
}

impl SupervisedProcess {
    pub fn start(bundle: &Bundle, mut engine: EngineCommand) -> Result<Self> {
        let (stdout, stderr, events) = (create_memory_file()?, create_memory_file()?, create_memory_file()?);
        engine.config.events_file = Some(protocol::Path(get_proc_path(&events).into()));
        let event_log = EventLog { reader: BufReader::new(events), partial_line: Vec::new(), events: Vec::new() };
        let mut command = engine.into_command();
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        // SAFETY: the closure makes one system call, and allocates nothing.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        let stall_timeout = bundle.variables.stall_timeout.unwrap_or(Duration::MAX);
        let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self {
            child,
            stdout,
            stderr,
            event_log,
            stall_timeout,
            written_bytes: Sample::new(0),
            activity: Sample::new(Activity::default()),
        })
    }

    /// For work that is expected to be slow and to print nothing.
    pub fn scale_timeout(mut self, factor: u32) -> Self {
        self.stall_timeout = self.stall_timeout.saturating_mul(factor);
        self
    }

    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&read_tail(&self.stderr)).into_owned()
    }

    fn count_events(&self, event: &Event) -> usize {
        self.event_log.events.iter().filter(|logged| *logged == event).count()
    }

    pub fn get_cache_stats(&self) -> ShaderCache {
        ShaderCache {
            hits: self.count_events(&Event::CacheHit),
            misses: self.count_events(&Event::CompileStarted),
            rejected_packs: self.count_events(&Event::ShaderPackRejected),
        }
    }

    pub fn is_compiling(&self) -> bool {
        self.count_events(&Event::CompileStarted) > self.count_events(&Event::CompileFinished)
    }

    pub fn reset_stall_timer(&mut self) {
        self.written_bytes.changed_at = Instant::now();
        self.activity.changed_at = Instant::now();
    }

    /// An event or new output is progress. Page faults and disk reads count too, up to `ACTIVITY_TIMEOUT_FACTOR`: a
    /// slow compile or load has them, and an infinite loop does not.
    fn has_stalled(&mut self) -> bool {
        let written_bytes = [self.event_log.reader.get_ref(), &self.stdout]
            .iter()
            .filter_map(|file| file.metadata().ok())
            .map(|it| it.len())
            .sum();
        if written_bytes != self.written_bytes.value {
            self.written_bytes.value = written_bytes;
            self.reset_stall_timer();
        }
        let activity = Activity::read(self.child.id());
        if activity != self.activity.value {
            self.activity = Sample::new(activity);
        }
        self.activity.changed_at.elapsed() > self.stall_timeout
            || self.written_bytes.changed_at.elapsed() > self.stall_timeout.saturating_mul(ACTIVITY_TIMEOUT_FACTOR)
    }

    /// True while it runs, false once it has succeeded.
    pub fn is_running(&mut self) -> Result<bool, Failure> {
        let status = self.child.try_wait();
        self.event_log.read_new_events();
        self.find_fault().map_or(Ok(()), Err)?;
        match status {
            Ok(Some(status)) if status.success() => Ok(false),
            Ok(Some(status)) => Err(exit_status::classify_exit(status, &self.read_log(), self.is_compiling())),
            _ if self.has_stalled() => Err(self.classify_stall()),
            _ => Ok(true),
        }
    }

    /// Waits for the process to exit, and returns its standard output.
    pub fn wait_for_output(&mut self, mut on_poll: impl FnMut(&Self)) -> Result<Vec<u8>, Failure> {
        let started = Instant::now();
        while self.is_running()? {
            on_poll(self);
            thread::sleep((started.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(200)));
        }
        Ok(fs::read(get_proc_path(&self.stdout)).unwrap_or_default())
    }

    /// Waits for a probe to exit, and parses its report.
    pub fn wait_for_report<T: DeserializeOwned>(&mut self) -> Result<T> {
        let output = self.wait_for_output(|_| ())?;
        // The driver's debug options print to the same stream.
        let line = output.split(|byte| *byte == b'\n').rfind(|line| line.starts_with(b"{")).unwrap_or_default();
        let create_parse_failure = |error| {
            Failure::new(Cause::EmptyOutput, format!("llama.cpp gave no result: {error}"))
                .with_remediation("Send `ironctl report`.")
        };
        Ok(serde_json::from_slice(line).map_err(create_parse_failure)?)
    }

    /// The root cause that the log shows, if it shows one.
    pub fn find_logged_failure(&self) -> Option<Failure> {
        exit_status::find_logged_failure(&self.read_log())
    }

    fn classify_stall(&self) -> Failure {
        let seconds = self.stall_timeout.as_secs_f32();
        if self.is_compiling() {
            return Failure::new(Cause::CompilerHang, format!("a shader compile made no progress for {seconds} s"));
        }
        Failure::new(Cause::Stall, format!("llama.cpp made no progress for {seconds} s"))
    }

    /// The first `Event::Fault`. A server keeps running briefly after one.
    fn find_fault(&self) -> Option<Failure> {
        self.event_log.events.iter().find_map(|event| match event {
            Event::Fault { cause, detail } => Some(exit_status::classify_fault(cause, detail, &self.read_log())),
            _ => None,
        })
    }
}

impl Drop for SupervisedProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        // A process stuck in the GPU's kernel driver cannot die, so the wait is bounded.
        for _ in 0..500 {
            if !matches!(self.child.try_wait(), Ok(None)) {
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}
