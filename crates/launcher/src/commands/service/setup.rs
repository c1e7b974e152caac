//! Derives a service's files from llama-server's flags, and writes them.

use std::ffi::OsString;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use oldiron_formats::service::{self, ServiceRecord};
use oldiron_hardware::variables::{Env, is_reserved_variable};

use super::manager::{Manager, capture_output};
use super::unit::{self, Unit};
use super::{address, gpu_access};
use crate::run::settings::Run;
use crate::run::user_options::{HOST, MODEL};
use crate::run::{environment, kernel_settings, model, network};
use crate::state::bundle::Bundle;
use crate::state::directories;

/// llama-server's own defaults.
const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_PORT: &str = "9931";
/// The prefixes of the variables that a service inherits from the installing shell, in addition to the GPU variables.
const INHERITED_PREFIXES: [&str; 7] =
    ["LLAMA_", "OLDIRON_", "HF_", "MODEL_ENDPOINT", "XDG_CACHE_", "XDG_CONFIG_HOME", "XDG_STATE_"];
const KEY_FLAGS: [&str; 2] = ["--api-key", "--api_key"];

pub struct Setup {
    manager: Manager,
    pub installed: ServiceRecord,
    unit: String,
    variables: Env,
    /// The contents of the managed key file, if the service uses it.
    keys: Option<String>,
    user: Option<String>,
}

/// Rewrites a path within a deployed bundle to go through the `current` link, so that it survives a deployment.
fn get_stable_path(path: &Path, bundle: &Bundle) -> PathBuf {
    let current = bundle.root.parent().map(|releases| releases.with_file_name("current"));
    let current = current.filter(|link| link.canonicalize().is_ok_and(|release| release == bundle.root));
    current.zip(path.strip_prefix(&bundle.root).ok()).map_or_else(|| path.into(), |(link, rest)| link.join(rest))
}

fn has_key(file: &Path) -> bool {
    fs::read_to_string(file).is_ok_and(|keys| keys.lines().any(|line| !line.is_empty() && !line.starts_with('#')))
}

/// Every user can read a process's arguments.
fn remove_key_flags(flags: &[OsString]) -> Vec<OsString> {
    let is_key_flag = |argument: &OsString| KEY_FLAGS.iter().any(|flag| argument == flag);
    let is_key_argument = |index: usize| is_key_flag(&flags[index]) || index > 0 && is_key_flag(&flags[index - 1]);
    (0..flags.len()).filter(|index| !is_key_argument(*index)).map(|index| flags[index].clone()).collect()
}

fn collect_inherited_variables() -> Env {
    let is_kept = |name: &str| {
        let is_gpu_variable = kernel_settings::is_gpu_variable(name) && !is_reserved_variable(name);
        (is_gpu_variable || INHERITED_PREFIXES.iter().any(|start| name.starts_with(start))) && name != "LLAMA_API_KEY"
    };
    let all = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(|(name, _)| is_kept(name))
        .chain(environment::get_preload_libraries().map(|it| ("LD_PRELOAD".into(), it)))
        .collect()
}

/// The GPU access groups that exist on this machine.
fn list_gpu_groups() -> Vec<&'static str> {
    let groups = fs::read_to_string("/etc/group").unwrap_or_default();
    ["render", "video"]
        .into_iter()
        .filter(|name| groups.lines().any(|line| line.split(':').next() == Some(name)))
        .collect()
}

impl Setup {
    pub fn new(bundle: &Bundle, manager: Manager, flags: &[OsString]) -> Result<Self> {
        ensure!(manager == Manager::User || rustix::process::geteuid().is_root(), "--system needs root: use sudo");
        let run = Run::resolve(bundle, "llama-server", flags)?;
        let get_option = |name: &str| run.user_options.get(name);
        ensure!(
            run.user_options.info_flag.is_empty(),
            "with {} there is nothing to keep running",
            run.user_options.info_flag
        );
        // With --model-url, -m names the file that the download creates.
        let local_model = get_option(MODEL).filter(|_| run.user_options.remote_model.is_empty());
        local_model.map(|file| model::require_model(file.as_ref())).transpose()?;
        gpu_access::check_for_install(&run)?;

        let host = get_option(HOST).unwrap_or(DEFAULT_HOST);
        let hosts = Vec::from_iter(host.split(',').map(|host| host.trim().to_owned()));
        let port = get_option("LLAMA_ARG_PORT").unwrap_or(DEFAULT_PORT);
        let (managed_key_file, user_key_file) =
            (manager.get_key_path()?, get_option("LLAMA_ARG_API_KEY_FILE").map(std::path::absolute).transpose()?);
        if let Some(file) = &user_key_file {
            ensure!(has_key(file), "{} holds no key, so the server would be open to all", file.display());
        }
        let keys = match get_option("--api-key").filter(|keys| !keys.trim_matches(',').is_empty()) {
            Some(keys) => Some(keys.replace(',', "\n") + "\n"),
            None if user_key_file.is_some() || hosts.iter().all(|host| address::is_private(host)) => None,
            None if has_key(&managed_key_file) => Some(fs::read_to_string(&managed_key_file)?),
            None => Some(network::generate_api_key()? + "\n"),
        };
        ensure!(
            keys.as_ref().is_none_or(|keys| !keys.starts_with('#')) || get_option("--api-key").is_none(),
            "a key cannot start with #"
        );

        // The address is explicit, so that a later line in config.ini cannot expose a server that has no key.
        let mut arguments = remove_key_flags(flags);
        for (flag, value) in [("--host", host), ("--port", port)] {
            if !flags.iter().any(|argument| argument == flag) {
                arguments.extend([flag.into(), value.into()]);
            }
        }
        arguments.extend(keys.iter().flat_map(|_| ["--api-key-file".into(), managed_key_file.clone().into()]));
        let installed = ServiceRecord {
            version: service::VERSION,
            program: get_stable_path(&bundle.root.join("bin/llama-server"), bundle),
            port: port.parse().ok().filter(|port| *port > 0).with_context(|| format!("`{port}` is not a port"))?,
            hosts,
            uses_tls: get_option("LLAMA_ARG_SSL_CERT_FILE").is_some(),
            prefix: get_option("LLAMA_ARG_API_PREFIX").unwrap_or_default().into(),
            key_file: keys.as_ref().map(|_| managed_key_file).or(user_key_file),
        };
        let user = (manager == Manager::System).then(|| env::var("SUDO_USER").unwrap_or_else(|_| "root".into()));
        let unit = Unit {
            program: &installed.program,
            arguments: &arguments,
            working_directory: &get_stable_path(&env::current_dir()?, bundle),
            variables_file: &manager.get_variables_path()?,
            user: user.as_deref(),
            groups: &list_gpu_groups(),
        };
        Ok(Self { manager, unit: unit.render()?, variables: collect_inherited_variables(), keys, installed, user })
    }

    /// Each file is created with mode 0600.
    pub fn write(&self) -> Result<()> {
        let Self { manager, .. } = self;
        if let Some(keys) = &self.keys {
            directories::write_atomically(&manager.get_key_path()?, keys.as_bytes())?;
            let get_user_id = |user: &String| {
                Ok::<u32, anyhow::Error>(capture_output(Command::new("id").args(["-u", "--", user]))?.parse()?)
            };
            chown(manager.get_key_path()?, self.user.as_ref().map(get_user_id).transpose()?, None)?;
        }
        directories::write_atomically(
            &manager.get_variables_path()?,
            unit::format_variables(&self.variables).as_bytes(),
        )?;
        let record = serde_json::to_string_pretty(&self.installed)?;
        for (file, text) in [(manager.get_unit_path()?, &self.unit), (manager.get_record_path()?, &record)] {
            directories::write_atomically(&file, text.as_bytes())?;
            fs::set_permissions(file, fs::Permissions::from_mode(0o644))?;
        }
        Ok(())
    }
}
