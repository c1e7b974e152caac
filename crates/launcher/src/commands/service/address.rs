//! Where the service listens.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use oldiron_formats::service::ServiceRecord;

use crate::run::network;

/// None for a name, which a static program cannot look up, and for a socket's path.
fn parse_ip(host: &str) -> Option<IpAddr> {
    if host == "localhost" { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse().ok() }
}

fn is_socket(host: &str) -> bool {
    host.ends_with(".sock")
}

pub fn is_private(host: &str) -> bool {
    is_socket(host) || parse_ip(host).is_some_and(|ip| ip.is_loopback())
}

/// Returns None if there is no `getent` to look the name up.
fn look_up_host(name: &str) -> Option<Vec<IpAddr>> {
    let output = Command::new("getent").args(["ahosts", "--", name]).stdin(Stdio::null()).output().ok()?;
    let parse_line = |line: &str| line.split_whitespace().next()?.parse().ok();
    Some(String::from_utf8_lossy(&output.stdout).lines().filter_map(parse_line).collect())
}

/// Whether `host` is an address that no interface has, or a name that resolves to none that one has.
pub fn is_unavailable(host: &str) -> bool {
    let is_unassigned =
        |ip: IpAddr| TcpListener::bind((ip, 0)).is_err_and(|it| it.kind() == ErrorKind::AddrNotAvailable);
    match parse_ip(host) {
        Some(ip) => is_unassigned(ip),
        None if host.is_empty() || is_socket(host) => false,
        None => look_up_host(host).is_some_and(|addresses| addresses.into_iter().all(is_unassigned)),
    }
}

pub fn require_free(service: &ServiceRecord) -> Result<()> {
    for address in service.hosts.iter().filter_map(|host| parse_ip(host)).map(|ip| SocketAddr::new(ip, service.port)) {
        TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address}: choose another --host or --port"))?;
    }
    Ok(())
}

fn format_url(service: &ServiceRecord, host: &str) -> String {
    let authority = parse_ip(host)
        .map_or_else(|| format!("{host}:{}", service.port), |ip| SocketAddr::new(ip, service.port).to_string());
    format!("{}://{authority}{}", if service.uses_tls { "https" } else { "http" }, service.prefix)
}

/// If `/health` cannot be queried, a server that accepts connections counts as responding.
pub fn is_responding(service: &ServiceRecord) -> bool {
    let host = service.hosts.first().map_or("", String::as_str);
    let ip = match parse_ip(host) {
        Some(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => Ipv4Addr::LOCALHOST.into(),
        Some(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => Ipv6Addr::LOCALHOST.into(),
        Some(ip) => ip,
        None => return !is_socket(host) || UnixStream::connect(host).is_ok(),
    };
    if service.uses_tls {
        TcpStream::connect((ip, service.port)).is_ok()
    } else {
        network::is_healthy(&format_url(service, &ip.to_string()))
    }
}

/// The address for remote clients of a server that listens on all interfaces.
fn get_external_address() -> String {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let external = interfaces.iter().filter(|it| !it.is_loopback() && !it.is_link_local()).map(if_addrs::Interface::ip);
    external.min_by_key(IpAddr::is_ipv6).unwrap_or(Ipv4Addr::LOCALHOST.into()).to_string()
}

/// The URLs and the location of the API key.
pub fn format_connection_info(service: &ServiceRecord) -> String {
    let mut text = String::new();
    for host in &service.hosts {
        let url = format_url(
            service,
            &if parse_ip(host).is_some_and(|ip| ip.is_unspecified()) { get_external_address() } else { host.clone() },
        );
        text += &match is_socket(host) {
            true => format!("  Socket         {host}\n"),
            false => {
                format!("  In a browser   {url}\n  OpenAI client  base URL {url}/v1, with any name for the model\n")
            }
        };
    }
    text + &match &service.key_file {
        Some(file) => format!("  API key        the line in {}\n", file.display()),
        None => "  API key        any: only this machine can reach it\n".into(),
    }
}
