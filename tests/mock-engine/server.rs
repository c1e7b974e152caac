//! The part of llama-server's API that a batch uses. The completion is the prompt in upper case.

use std::env;

use oldiron_tests::mock::Action;
use serde_json::{Value, json};
use tiny_http::{Request, Response, Server};

use crate::call::Call;
use crate::settings::get_flag_value;

struct Reply {
    status: u16,
    body: String,
}

fn create_error(status: u16, message: &str) -> Reply {
    Reply { status, body: json!({ "error": { "code": status, "message": message } }).to_string() }
}

fn complete(request: &Value) -> Reply {
    let messages = request["messages"].as_array().into_iter().flatten().map(|message| &message["content"]);
    let texts: Vec<&str> = messages.chain([&request["prompt"]]).filter_map(Value::as_str).collect();
    let mut words = vec!["request".to_owned(), format!("max_tokens={}", request["max_tokens"])];
    words.extend(texts.iter().map(ToString::to_string));
    let call = Call::record(&words);
    if let Some(Action::Reject { status, message }) =
        call.actions.iter().find(|action| matches!(action, Action::Reject { .. }))
    {
        return create_error(*status, message);
    }
    let text = call.get_output_override().map_or_else(|| texts.last().unwrap_or(&"").to_uppercase(), Into::into);
    let delta =
        if request["prompt"].is_null() { json!({ "delta": { "content": text } }) } else { json!({ "text": text }) };
    let events =
        [delta, json!({ "finish_reason": "stop" })].map(|it| format!("data: {}\n\n", json!({ "choices": [it] })));
    Reply { status: 200, body: events.concat() + "data: [DONE]\n\n" }
}

fn handle_request(request: &mut Request) -> Reply {
    let has_key = |key: String| request.headers().iter().any(|header| header.value == format!("Bearer {key}"));
    if request.url() == "/health" {
        Reply { status: 200, body: json!({ "status": "ok" }).to_string() }
    } else if env::var("LLAMA_API_KEY").is_ok_and(|key| !has_key(key)) {
        create_error(401, "Invalid API Key")
    } else {
        complete(&serde_json::from_reader(request.as_reader()).unwrap())
    }
}

pub fn serve(arguments: &[String]) {
    let server = Server::http(format!("127.0.0.1:{}", get_flag_value(arguments, "--port").unwrap())).unwrap();
    for mut request in server.incoming_requests() {
        let Reply { status, body } = handle_request(&mut request);
        // The client may have gone.
        let _ = request.respond(Response::from_string(body).with_status_code(status));
    }
}
