//! Runs the Nix command-line tools, version 2.8 or newer.

mod progress;
pub mod store_path;

use std::collections::{BTreeMap, HashSet};
use std::io::BufReader;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::{Value, json};

use self::progress::Progress;
use crate::cache::create_cache_directory;
use crate::files::list_directory;
use crate::process::{CapturedOutput, capture_output, capture_stdout};
use crate::project::Project;

const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";
const PUBLIC_CACHE: &str = "https://cache.nixos.org/";

#[derive(Deserialize)]
struct Setting {
    value: Value,
}

pub struct Nix {
    /// Lines of nix.conf, after the user's own NIX_CONFIG.
    pub config: String,
    /// The user's options for builds.
    pub options: Vec<(String, String)>,
    pub env: Vec<(&'static str, String)>,
}

impl Nix {
    pub fn detect() -> Result<Self> {
        let inherited = env::var("NIX_CONFIG").unwrap_or_default();
        let config = format!("{inherited}\nextra-experimental-features = nix-command flakes\n");
        let mut nix = Self { config, options: Vec::new(), env: Vec::new() };
        let settings_json = capture_stdout(nix.create_command("nix").args(["show-config", "--json"]))
            .context("oldiron needs Nix 2.8 or newer: install it, or use scripts/build in a checkout")?;
        let settings: BTreeMap<String, Setting> =
            serde_json::from_str(&settings_json).context("cannot read Nix's settings")?;
        let get_setting = |name: &str| settings.get(name).map_or(Value::Null, |get_setting| get_setting.value.clone());

        // The daemon warns about each restricted setting from an untrusted user, even if the value is unchanged.
        if get_setting("sandbox") != true {
            nix.config += "sandbox = true\n";
        }
        if get_setting("sandbox-fallback") != false {
            nix.config += "sandbox-fallback = false\n";
        }
        // Debian's Nix 2.8 gives the sandbox no shell.
        if !get_setting("sandbox-paths").to_string().contains("\"/bin/sh") && Path::new("/bin/busybox").exists() {
            nix.config += "extra-sandbox-paths = /bin/sh=/bin/busybox\n";
        }
        // These defaults only slow the build: several derivations use one core, and the public cache has
        // none of their outputs.
        if get_setting("max-jobs") == 1 && !inherited.contains("max-jobs") {
            nix.config += "max-jobs = 2\n";
        }
        if get_setting("substituters") == json!([PUBLIC_CACHE]) {
            nix.config += "substituters =\n";
        }
        Ok(nix)
    }

    /// For fixed-output derivations, to which older versions of Nix pass no CA certificates.
    pub fn with_certificates(&self) -> Self {
        let from_environment = ["NIX_SSL_CERT_FILE", "SSL_CERT_FILE"].into_iter().find_map(|name| env::var(name).ok());
        let file = from_environment.unwrap_or_else(|| SYSTEM_CERTIFICATES.into());
        Self {
            config: format!("{}extra-sandbox-paths = {SYSTEM_CERTIFICATES}={file}?\n", self.config),
            options: Vec::new(),
            env: Vec::new(),
        }
    }

    pub fn create_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("NIX_CONFIG", &self.config).envs(self.env.iter().cloned());
        command
    }

    pub fn find_missing_paths<'a>(&self, paths: impl Iterator<Item = &'a Utf8PathBuf>) -> Result<HashSet<Utf8PathBuf>> {
        let stdout =
            capture_stdout(self.create_command("nix-store").args(["--check-validity", "--print-invalid"]).args(paths))?;
        Ok(stdout.lines().map(Into::into).collect())
    }

    /// Adds a file or a tree under its own name, and returns its store path.
    pub fn add_to_store(&self, path: &Utf8Path) -> Result<Utf8PathBuf> {
        let mut command = self.create_command("nix-store");
        Ok(capture_stdout(
            command.arg("--add-fixed").args(path.is_dir().then_some("--recursive")).arg("sha256").arg(path),
        )?
        .into())
    }

    pub fn hash_tree(&self, directory: &Utf8Path) -> Result<String> {
        capture_stdout(self.create_command("nix-hash").args(["--type", "sha256"]).arg(directory))
    }

    pub fn download(&self, url: &str) -> Result<Utf8PathBuf> {
        let stdout =
            capture_stdout(self.create_command("nix-prefetch-url").args(["--print-path", "--name", "download", url]))?;
        Ok(stdout.lines().last().context("nix-prefetch-url printed no path")?.into())
    }

    /// The derivations for attributes of `nix/entry.nix`. It needs no git and no flake.
    pub fn instantiate(
        &self,
        project: &Project,
        arguments: &[(&str, String)],
        attributes: &[String],
    ) -> Result<Vec<String>> {
        let mut command = self.create_command("nix-instantiate");
        command.arg(project.root.join("nix/entry.nix")).args(self.list_option_arguments());
        for (name, value) in arguments {
            command.args(["--argstr", name, value]);
        }
        command.args(attributes.iter().flat_map(|attribute| ["--attr", attribute]));
        Ok(capture_stdout(&mut command)?.lines().map(Into::into).collect())
    }

    /// A daemon only warns of an option that it ignores, and the build would continue without it.
    fn ensure_options_accepted(&self, warnings: &str) -> Result<()> {
        let mentions_option = |line: &str, name: &str| {
            line.contains(&format!("setting '{name}'"))
                || (name.ends_with("substituters") && line.contains("untrusted substituter"))
        };
        let ignored = warnings.lines().filter(|line| line.starts_with("warning: ignoring"));
        match self.options.iter().find(|(name, _)| ignored.clone().any(|line| mentions_option(line, name))) {
            Some((name, _)) => bail!(
                "Nix's daemon does not take `{name}` from you: set it in /etc/nix/nix.conf, or add yourself to \
                `trusted-users` there, and restart the daemon"
            ),
            None => Ok(()),
        }
    }

    fn list_option_arguments(&self) -> impl Iterator<Item = &str> {
        self.options.iter().flat_map(|(name, value)| ["--option", name, value])
    }

    /// The derivations that no store or cache has yet.
    pub fn list_pending_builds(&self, derivations: &[String]) -> Result<Vec<String>> {
        let CapturedOutput { stderr: listing, .. } = capture_output(
            self.create_command("nix-store")
                .args(["--realise", "--dry-run"])
                .args(derivations)
                .args(self.list_option_arguments()),
        )?;
        self.ensure_options_accepted(&listing)?;
        Ok(listing
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with('/') && line.ends_with(".drv"))
            .map(Into::into)
            .collect())
    }

    /// Builds `derivations`, showing progress out of `build_count`. Returns the outputs, which get GC roots
    /// named `label`.
    pub fn realise(&self, label: &str, derivations: &[String], build_count: usize) -> Result<Vec<Utf8PathBuf>> {
        let log_path = create_cache_directory("logs")?.join(format!("{label}.log"));
        let mut command = self.create_command("nix-store");
        command
            .args(["--log-format", "internal-json", "--realise"])
            .args(derivations)
            .args(self.list_option_arguments());
        command.arg("--add-root").arg(create_cache_directory("roots")?.join(label)).stdin(Stdio::null());
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().context("cannot run nix-store")?;

        let events = BufReader::new(child.stderr.take().context("Nix has no output")?);
        let progress = Progress::follow(events, &log_path, build_count)?;
        let output = child.wait_with_output()?;
        if !output.status.success() {
            bail!(
                "the step {} failed; its log is {log_path}, and ends:\n{}",
                progress.get_failed_build_name(),
                progress.format_log_tail()
            );
        }
        String::from_utf8(output.stdout)?.lines().map(|link| Ok(Utf8Path::new(link).read_link_utf8()?)).collect()
    }

    /// Replaces the GC roots under `label` with the build-time closure of `derivations`. A bundle has no
    /// store references, so its own root retains none of that.
    pub fn add_gc_roots(&self, label: &str, derivations: &[String]) -> Result<()> {
        let closure = capture_stdout(
            self.create_command("nix-store").args(["--query", "--requisites", "--include-outputs"]).args(derivations),
        )?;
        let dependencies = closure.lines().filter(|path| !path.ends_with(".drv"));
        let roots = create_cache_directory(&format!("roots/{label}"))?;
        list_directory(&roots)?.iter().try_for_each(fs::remove_file)?;
        capture_stdout(
            self.create_command("nix-store")
                .arg("--realise")
                .args(dependencies)
                .arg("--add-root")
                .arg(roots.join("part")),
        )
        .map(drop)
    }
}
