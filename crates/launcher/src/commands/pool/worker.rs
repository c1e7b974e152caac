//! A worker's half of a pool: ggml-rpc-server on loopback, until standard input ends.

use std::net::{TcpListener, TcpStream};
use std::process::{ExitCode, Stdio};
use std::{io, thread};

use anyhow::{Context, Result};
use rustix::process::Signal;

use super::{POLL_INTERVAL, spawn_with_death_signal};
use crate::commands::output;
use crate::state::bundle::Bundle;

pub const GREETING_PREFIX: &str = "oldiron worker: ";
pub const READY_LINE: &str = "oldiron worker is ready";

/// llama.cpp's RPC sends operations by their numbers, which change between its releases.
pub fn format_release(bundle: &Bundle) -> String {
    format!("oldiron {} with llama.cpp {}", env!("CARGO_PKG_VERSION"), bundle.plan().versions.llama_cpp)
}

pub fn serve(bundle: &Bundle, port: u16) -> Result<ExitCode> {
    println!("\n{GREETING_PREFIX}{}", format_release(bundle));
    let address = ("127.0.0.1", port);
    // If the port were in use, the pool would send its model to that other listener.
    TcpListener::bind(address).with_context(|| format!("the port {port} is taken: start the pool again"))?;
    let mut command = bundle.create_guarded_command("ggml-rpc-server");
    command.args(["--port", &port.to_string()]).stdin(Stdio::null()).stdout(io::stderr());
    let mut server = spawn_with_death_signal(&mut command, Signal::KILL)?;
    let input = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let mut is_ready = false;
    while !input.is_finished() {
        if let Some(status) = server.try_wait()? {
            return Ok(output::convert_exit_status(status));
        }
        if !is_ready && TcpStream::connect(address).is_ok() {
            is_ready = true;
            println!("{READY_LINE}");
        }
        thread::sleep(POLL_INTERVAL);
    }
    server.kill()?;
    server.wait()?;
    Ok(ExitCode::SUCCESS)
}
