//! What the service's process waits for before it starts the server. At boot the network, the GPU's driver and
//! the disks may come late. A user's unit cannot be ordered after them, and each failed start counts toward the
//! unit's start limit.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;
use procfs_core::FromBufRead;
use procfs_core::net::RouteEntries;

use super::{address, gpu_access};
use crate::run::settings::Run;
use crate::run::user_options::{HOST, MODEL};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Returns once `find_missing_resource` returns None. Logs each resource once.
fn wait_for(find_missing_resource: impl Fn() -> Option<String>) {
    let mut logged_resource = String::new();
    while let Some(resource) = find_missing_resource() {
        if resource != logged_resource {
            eprintln!("oldiron: waiting for {resource}");
            logged_resource = resource;
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Waits for the server's addresses, its GPUs and its model file.
pub fn wait_for_resources(run: &Run<'_>) {
    let hosts = run.user_options.get(HOST).into_iter().flat_map(|list| list.split(',')).map(str::trim);
    let local_model =
        run.user_options.get(MODEL).filter(|path| !path.is_empty() && run.user_options.remote_model.is_empty());
    wait_for(|| {
        let find_address = || hosts.clone().find(|host| address::is_unavailable(host));
        let find_model = || local_model.filter(|path| !Path::new(path).exists());
        (find_address().map(|host| format!("the address {host}")))
            .or_else(|| gpu_access::find_problem(run).map(|problem| format!("the GPU {problem}")))
            .or_else(|| find_model().map(|path| format!("the model {path}")))
    });
}

/// `ipv4_table` and `ipv6_table` are /proc/net/route and /proc/net/ipv6_route.
fn lists_default_route(ipv4_table: &str, ipv6_table: &str) -> bool {
    let ipv4_routes = RouteEntries::from_buf_read(ipv4_table.as_bytes()).map(|routes| routes.0).unwrap_or_default();
    let has_ipv4_route =
        ipv4_routes.iter().any(|route| route.destination.is_unspecified() && route.mask.is_unspecified());
    // procfs-core has no parser for the IPv6 table.
    // The kernel always lists an unreachable IPv6 default route on the loopback interface.
    has_ipv4_route
        || ipv6_table.lines().any(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_destination, prefix_length, .., interface] => prefix_length == "00" && interface != "lo",
            _ => false,
        })
}

fn has_default_route() -> bool {
    let [ipv4_table, ipv6_table] =
        ["/proc/net/route", "/proc/net/ipv6_route"].map(|path| fs::read_to_string(path).unwrap_or_default());
    lists_default_route(&ipv4_table, &ipv6_table)
}

/// Tries before it waits for the network, because a model that is in the cache needs none.
pub fn download_models<'a>(run: &Run<'a>) -> Result<Run<'a>> {
    let was_online = has_default_route();
    match run.download_models() {
        Err(_) if !was_online => {
            wait_for(|| (!has_default_route()).then(|| "a default route, to download the model".into()));
            run.download_models()
        }
        result => result,
    }
}

#[test]
fn only_a_reachable_default_route_counts() {
    let subnet =
        "Iface Destination Gateway Flags RefCnt Use Metric Mask\nwlan0 0001A8C0 00000000 0001 0 0 600 00FFFFFF 0 0 0\n";
    let ipv6_route = |interface: &str| {
        format!("{0} 00 {0} 00 {0} ffffffff 00000001 00000000 00200200 {interface}\n", "0".repeat(32))
    };
    assert!(!lists_default_route(subnet, &ipv6_route("lo")));
    assert!(lists_default_route(subnet, &ipv6_route("wlan0")));
    assert!(lists_default_route(&format!("{subnet}wlan0 00000000 0101A8C0 0003 0 0 600 00000000 0 0 0\n"), ""));
}
