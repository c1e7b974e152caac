//! llama-server's upstream features, in a bundle.

use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use ureq::http::request::Builder;

use crate::faults::on_emulated_gpu;
use crate::support::*;

/// One of the models that `models/test_models.py` writes.
pub fn get_test_model(name: &str) -> PathBuf {
    get_fixture(&format!("test-models/{name}.gguf"))
}

pub struct Server {
    process: BackgroundProcess,
    pub port: u16,
}

pub struct Reply {
    pub status: u16,
    /// A string, if it is not JSON.
    pub body: Value,
}

impl Server {
    /// Returns once it is ready.
    pub fn start(command: &mut Command) -> Self {
        let port = find_free_port();
        let mut server = Self { process: spawn_background(command.args(["--port", &port.to_string()])), port };
        wait_until(|| {
            assert_eq!(server.process.0.try_wait().unwrap(), None, "the server ended");
            server.get("health").status == 200
        });
        server
    }

    /// The status is 0 if no reply came.
    fn send(&self, request: Builder, path: &str, body: String) -> Reply {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let request = request.uri(format!("http://127.0.0.1:{}/{path}", self.port)).body(body).unwrap();
        let Ok(mut response) = agent.run(request) else { return Reply { status: 0, body: Value::Null } };
        let text = response.body_mut().read_to_string().unwrap_or_default();
        Reply { status: response.status().as_u16(), body: serde_json::from_str(&text).unwrap_or(text.into()) }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(Builder::new(), path, String::new())
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send(Builder::new().method("POST"), path, body.to_string())
    }

    fn chat(&self, model: &str, question: &str) -> String {
        let body = json!({ "model": model, "messages": [{ "role": "user", "content": question }], "temperature": 0, "max_tokens": 12 });
        self.post("v1/chat/completions", body).body["choices"][0]["message"]["content"].as_str().unwrap().into()
    }

    pub fn generate_endlessly(&self) -> Reply {
        let request = json!({ "prompt": "a", "n_predict": 32000, "ignore_eos": true, "logit_bias": [[300, 100]] });
        self.post("completion", request)
    }

    pub fn wait_until_busy(&self) {
        wait_until(|| self.get("slots").body[0]["is_processing"] == true);
    }

    pub fn terminate(&self) {
        Command::new("kill").arg(self.process.0.id().to_string()).assert_success();
    }

    pub fn kill(&mut self) {
        self.process.0.kill().unwrap();
    }

    pub fn wait_for_exit_code(&mut self) -> Option<i32> {
        wait_until(|| self.process.0.try_wait().unwrap().is_some());
        self.process.0.wait().unwrap().code()
    }
}

#[test]
fn the_server_has_its_ui_and_api_and_stays_on_loopback() {
    let target = Target::from_fixture("liverpool-aco");
    let server = Server::start(&mut target.command("llama-server -m SMOL --device none"));
    assert!(server.get("").body.as_str().unwrap().contains("_app/immutable/entry"));
    assert!(server.chat("any", "What is the capital of France?").contains("Paris"));
    assert!(TcpStream::connect(("127.0.0.2", server.port)).is_err(), "it listens on every address");
}

#[test]
fn cross_origin_requests_need_cors_origins_or_a_key() {
    let target = Target::from_fixture("liverpool-aco");
    let status_from = |origin: Option<&str>, flags: &str| {
        let server = Server::start(&mut target.command(&format!("llama-server -m TINY --device none -c 512 {flags}")));
        let own = format!("http://127.0.0.1:{}", server.port);
        let request = Builder::new().method("POST").header("Origin", origin.unwrap_or(&own));
        server.send(request.header("Authorization", "Bearer k"), "tokenize", r#"{"content":"a"}"#.into()).status
    };
    let page = Some("https://page.example");
    assert_eq!(status_from(page, ""), 403);
    assert_eq!(status_from(None, ""), 200, "its own UI");
    assert_eq!(status_from(page, "--cors-origins https://page.example"), 200);
    assert_eq!(status_from(page, "--api-key k"), 200);
}

#[test]
fn sigterm_stops_the_server_during_generation() {
    let target = Target::from_fixture("liverpool-aco");
    // Upstream waits for the client to leave, and now and then its signal handler hangs.
    for _ in 0..12 {
        let mut server = Server::start(&mut target.command("llama-server -m TINY --device none -t 1 -c 32768 -np 1"));
        let request = json!({ "prompt": "a", "n_predict": 32000, "ignore_eos": true }).to_string();
        let mut client = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        write!(
            client,
            "POST /completion HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{request}",
            request.len()
        )
        .unwrap();
        server.wait_until_busy();
        server.terminate();
        assert_eq!(server.wait_for_exit_code(), Some(0));
    }
}

#[test]
fn embedding_and_reranking_models_are_checked_warmed_timed_and_served() {
    let target = Target::from_fixture("liverpool");
    let compiled = || target.program("find", "cache -type f -path */mesa_shader_cache/??/*").assert_success().stdout;
    for (name, flag, path) in
        [("embedding", "--embeddings", "v1/embeddings"), ("reranking", "--reranking", "v1/rerank")]
    {
        let model = get_test_model(name);
        on_emulated_gpu(target.command("ironctl check --model").arg(&model)).assert_success();
        on_emulated_gpu(target.command("ironctl bench -p 16 --model").arg(&model)).assert_success();
        let too_long = target.command("llama-bench --device none -p 300 -m").arg(&model).assert_exit_code(1);
        too_long.assert_output_contains("this model takes at most 256 tokens");

        on_simulated_gpu(target.command("ironctl warm").arg(&model)).assert_success();
        let warmed = compiled();
        let server = Server::start(&mut on_simulated_gpu(
            target.command("ironctl run --unchecked llama-server -m").arg(&model).arg(flag),
        ));
        let texts = ["a", "ab cd ef", &"gh ".repeat(40)];
        let send = |texts: &[&str]| {
            let reply = server.post(path, json!({ "input": texts, "query": "ab", "documents": texts }));
            assert_eq!(reply.status, 200, "{}", reply.body);
        };
        texts.chunks(1).for_each(send);
        send(&texts);
        assert_eq!(compiled(), warmed, "{name}");
    }
}

#[test]
fn the_router_starts_its_children_with_and_without_a_loader() {
    let target = Target::from_fixture("liverpool-aco");
    std::fs::create_dir(target.path("models")).unwrap();
    copy_tree(&get_fixture("model/model.gguf"), &target.path("models/smol.gguf"));
    for loader in [Default::default(), get_fixture("loader")] {
        let mut router = Server::start(
            target.command("llama-server --models-dir models --device none").env("OLDIRON_LOADER", loader),
        );
        assert!(router.chat("smol", "What is the capital of France?").contains("Paris"));
        router.terminate();
        assert_eq!(router.wait_for_exit_code(), Some(0));
    }
}

#[test]
fn four_slots_start_warm() {
    let target = Target::from_fixture("liverpool");
    let server =
        &Server::start(&mut on_simulated_gpu(&target.command("ironctl run --unchecked llama-server -m SMOL -np 4")));
    let compiled = || target.program("find", "cache -type f -path */mesa_shader_cache/??/*").assert_success().stdout;
    std::thread::scope(|scope| {
        for words in [1, 7, 90, 400] {
            let body = json!({ "prompt": "word ".repeat(words), "n_predict": 40, "grammar": "root ::= [a-z]{200}" });
            scope.spawn(move || assert_eq!(server.post("completion", body).status, 200));
        }
    });
    assert_eq!(compiled(), "");
}

const HTTPS_SERVER: &str = "
import http.server, ssl, sys
server = http.server.HTTPServer(('127.0.0.1', int(sys.argv[1])), http.server.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('cert.pem', 'key.pem')
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()";

#[test]
fn models_download_over_https_with_the_systems_certificates() {
    let target = Target::from_fixture("liverpool-aco");
    let request = "req -x509 -config /dev/null -newkey rsa:2048 -noenc -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
    target.program(get_fixture("toolchain/bin/openssl"), request).assert_success();
    copy_tree(&target.bundle("share/self-test.gguf"), &target.path("tiny.gguf"));
    let port = find_free_port();
    let _server = spawn_background(
        target.program(get_fixture("toolchain/bin/python3"), "-c").args([HTTPS_SERVER, &port.to_string()]),
    );
    wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());

    let line =
        format!("llama-completion --model-url https://127.0.0.1:{port}/tiny.gguf --device none -p a -n 1 -no-cnv");
    let download = || wrap_command(&["env", "-u", "SSL_CERT_FILE", "-u", "SSL_CERT_DIR"], &target.command(&line));
    // Its certificate is unknown until it is among the system's.
    download().assert_failure();
    with_mounts("mount -t tmpfs none /etc/ssl/certs; cp cert.pem /etc/ssl/certs/ca-certificates.crt", &download())
        .assert_success();
}
