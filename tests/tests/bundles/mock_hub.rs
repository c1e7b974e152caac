//! As much of the Hugging Face API as llama.cpp's downloader uses, on loopback.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::json;
use tiny_http::{Response, ResponseBox, Server};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Serves each file `OWNER/REPOSITORY/NAME` under a directory.
pub struct MockHub {
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<String>>>,
}

fn list_repository(directory: &Path) -> Option<String> {
    let mut paths = Vec::from_iter(fs::read_dir(directory).ok()?.map(|entry| entry.unwrap().path()));
    paths.sort();
    let describe_file = |path: &PathBuf| {
        let object_id = format!("{:040x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(path));
        json!({ "type": "file", "path": path.file_name().unwrap().to_str(), "oid": object_id })
    };
    Some(json!(Vec::from_iter(paths.iter().map(describe_file))).to_string())
}

fn create_response(root: &Path, url: &str) -> Option<ResponseBox> {
    let json = match url.split('/').collect::<Vec<_>>()[1..] {
        ["api", "models", owner, repository, "refs"] if root.join(owner).join(repository).is_dir() => {
            json!({ "branches": [{ "name": "main", "targetCommit": COMMIT }] }).to_string()
        }
        ["api", "models", owner, repository, "tree", _] => list_repository(&root.join(owner).join(repository))?,
        [owner, repository, "resolve", _, name] => {
            let file = File::open(root.join(owner).join(repository).join(name)).ok()?;
            // llama.cpp draws its progress block only for a response with a Content-Length.
            return Some(Response::from_file(file).with_chunked_threshold(usize::MAX).boxed());
        }
        _ => return None,
    };
    Some(Response::from_string(json).boxed())
}

impl MockHub {
    pub fn start(root: PathBuf) -> Self {
        let hub = Self { server: Arc::new(Server::http("127.0.0.1:0").unwrap()), requests: Arc::default() };
        let (server, requests) = (hub.server.clone(), hub.requests.clone());
        thread::spawn(move || {
            for request in server.incoming_requests() {
                requests.lock().unwrap().push(format!("{} {}", request.method(), request.url()));
                let response = create_response(&root, request.url()).unwrap_or_else(|| Response::empty(404).boxed());
                // The client may have gone.
                let _ = request.respond(response);
            }
        });
        hub
    }

    pub fn get_url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// Returns `METHOD PATH` for each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

impl Drop for MockHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
