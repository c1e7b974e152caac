//! Ports, API keys and an HTTP client for the servers that the launcher starts.

use std::net::TcpListener;
use std::time::Duration;

use anyhow::Result;

pub fn find_free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

pub fn generate_random() -> Result<u128> {
    let mut bytes = [0; 16];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u128::from_ne_bytes(bytes))
}

pub fn generate_api_key() -> Result<String> {
    Ok(format!("{:032x}", generate_random()?))
}

/// Keep-alive is disabled, because a server may close an idle connection just as the next request is sent.
pub fn create_agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).max_idle_connections(0).http_status_as_error(false).build().into()
}

/// Whether the llama-server at this address has loaded its model and still has its GPU.
pub fn is_healthy(url: &str) -> bool {
    let request =
        create_agent().get(format!("{url}/health")).config().timeout_global(Some(Duration::from_secs(1))).build();
    request.call().is_ok_and(|response| response.status().is_success())
}
