//! What a server's clients get when its GPU faults under load.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use super::{SOFT_RECOVERY, append_kernel_log, on_emulated_gpu, run_on_faulty_gpu};
use crate::server::Server;
use crate::support::*;

const CLIENT_COUNT: usize = 100;
const SLOT_COUNT: usize = 4;

fn send_completion_request(server: &Server, index: usize, stream: bool) -> TcpStream {
    let prompt = format!("prompt {index}");
    let body = json!({ "prompt": prompt, "n_predict": 8000, "logit_bias": [[300, 100]], "stream": stream }).to_string();
    let mut client = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    client.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
    let headers = format!("Host: localhost\r\nConnection: close\r\nContent-Length: {}", body.len());
    write!(client, "POST /completion HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    client
}

/// Each response is a 503, or a stream that had begun in a slot and ends with an error event.
#[track_caller]
fn assert_all_received_fault(clients: Vec<TcpStream>, cause: &str) {
    let mut started_stream_count = 0;
    for mut client in clients {
        let mut bytes = Vec::new();
        client.read_to_end(&mut bytes).unwrap();
        let response = String::from_utf8_lossy(&bytes);
        if response.starts_with("HTTP/1.1 200") && response.contains("text/event-stream") {
            started_stream_count += 1;
            let last_event = response.rsplit("data: ").next().unwrap();
            assert!(last_event.starts_with(r#"{"error":"#), "{last_event:?}");
        } else {
            assert!(response.starts_with("HTTP/1.1 503") && response.contains(&format!("{cause}: ")), "{response:?}");
        }
    }
    assert!(started_stream_count <= SLOT_COUNT, "{started_stream_count} streams had started");
}

fn format_server_command() -> String {
    format!("llama-server -m TINY -c 32768 -np {SLOT_COUNT} --metrics")
}

#[test]
fn every_client_gets_an_error_when_the_slot_loop_hangs() {
    let target = Target::from_fixture("liverpool");
    for stream in [false, true] {
        let mut command = run_on_faulty_gpu(&target, &format_server_command(), "hang@100");
        let mut server = Server::start(command.env("OLDIRON_TIME_LIMIT", "5"));
        let clients = Vec::from_iter((0..CLIENT_COUNT).map(|index| send_completion_request(&server, index, stream)));
        assert_all_received_fault(clients, "stall");
        assert_eq!(server.wait_for_exit_code(), Some(GPU_FAULT));
    }
}

#[test]
fn every_queued_client_gets_an_error_after_a_fault() {
    let target = Target::from_fixture("liverpool");
    for stream in [false, true] {
        let line = format!("ironctl run --unchecked {}", format_server_command());
        let mut server = Server::start(&mut on_emulated_gpu(&target.command(&line)));
        let clients = Vec::from_iter((0..CLIENT_COUNT).map(|index| send_completion_request(&server, index, stream)));
        let all_queued = format!("llamacpp:requests_deferred {}\n", CLIENT_COUNT - SLOT_COUNT);
        wait_until(|| server.get("metrics").body.as_str().unwrap().contains(&all_queued));
        append_kernel_log(&target, SOFT_RECOVERY);
        assert_all_received_fault(clients, "ring-timeout");
        assert_eq!(server.wait_for_exit_code(), Some(GPU_FAULT));
    }
}
