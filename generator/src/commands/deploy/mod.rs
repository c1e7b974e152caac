//! `oldiron deploy`: copies a bundle with the user's ssh. The bundle's own `ironctl` does the rest.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use oldiron_formats::manifest::{self, Manifest};

use crate::cache::create_scratch_directory;
use crate::files::list_directory;
use crate::project::Project;
use crate::{host, process};

const TARGET_SCRIPT: &str = include_str!("target.sh");
/// Runs its first argument as a script.
const SCRIPT_RUNNER: &str = r#"script=$(printf %b "$1"); shift; eval "$script""#;

/// Encodes `script` for `printf %b`, with no newline or metacharacter that a login shell such as csh would interpret.
fn escape_for_printf(script: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphabetic() || b" /.-=".contains(&byte);
    script.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("\\0{byte:03o}") }).collect()
}

/// Copy a built bundle to a machine, check it there, and only then activate it
#[derive(Debug, clap::Args)]
pub struct Deploy {
    /// A host that `oldiron build` has built, a bundle's directory or tarball, or the hand recipe's directory
    host: String,
    /// The ssh destination: user@machine
    destination: String,
    /// Reactivate the previous bundle
    #[arg(long)]
    rollback: bool,
    /// The directory on the target; the active bundle is DIRECTORY/current
    #[arg(long = "to", value_name = "DIRECTORY", default_value = "oldiron", value_parser = parse_target_directory)]
    target_directory: String,
    /// Where `oldiron build` put its bundles
    #[arg(long = "out", value_name = "DIRECTORY", default_value = "dist")]
    output_directory: Utf8PathBuf,
    /// Options for ssh
    #[arg(last = true)]
    ssh_options: Vec<String>,
}

fn parse_target_directory(input: &str) -> Result<String> {
    ensure!(!input.is_empty(), "the directory must not be empty");
    ensure!(!input.contains(':'), "the Vulkan loader splits paths at colons, so a bundle's path cannot contain one");
    let is_other_users_home = input.starts_with('~') && input != "~" && !input.starts_with("~/");
    ensure!(!is_other_users_home, "write another user's home in full, such as /home/NAME");
    Ok(input.into())
}

impl Deploy {
    /// The login shell may not be POSIX, so it only starts `sh`.
    fn run_on_target(&self, action: &str, bundle_id: &str, input: Stdio) -> Result<()> {
        let remote = shlex::try_join([
            "sh",
            "-c",
            SCRIPT_RUNNER,
            "sh",
            &escape_for_printf(TARGET_SCRIPT),
            action,
            &self.target_directory,
            bundle_id,
        ])?;
        let mut ssh = Command::new("ssh");
        ssh.args(&self.ssh_options).args(["-C", "-T", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30"]);
        let status = ssh.args(["--", &self.destination, &remote]).stdin(input).status().context("cannot run ssh")?;
        ensure!(status.success(), "the step on {} failed ({status})", self.destination);
        Ok(())
    }

    fn upload(&self, directory: &Utf8Path, files: &[&str], action: &str, bundle_id: &str) -> Result<()> {
        let mut tar = Command::new("tar");
        tar.args(["-c", "--mode=u+w", "--hard-dereference", "-f", "-", "-C"]).arg(directory).arg("--").args(files);
        let mut tar = tar.stdout(Stdio::piped()).spawn().context("cannot run tar")?;
        let result = self.run_on_target(action, bundle_id, tar.stdout.take().context("tar has no output")?.into());
        tar.wait()?;
        result
    }

    /// Resolves `self.host` to a directory or a tarball.
    fn resolve_source(&self, project: impl Fn() -> Result<Project>) -> Result<Utf8PathBuf> {
        let input = Utf8PathBuf::from(&self.host);
        let is_host_file = matches!(input.extension(), Some("yaml" | "yml"));
        if input.join(manifest::FILE).exists() || is_recipe(&input) || input.is_file() && is_archive(&input) {
            return Ok(input);
        }
        ensure!(self.host != "recipe-liverpool", "run `nix build .#{input}`, and deploy the directory `result`");
        let get_bundle_directory =
            |host_file: &Utf8Path| Ok::<_, anyhow::Error>(self.output_directory.join(host::derive_name(host_file)?));
        if !is_host_file && !input.is_file() && (self.host.contains('/') || is_archive(&input)) {
            bail!(
                "{input} {}",
                if input.exists() { "holds no bundle: it has no manifest.json" } else { "does not exist" }
            );
        }
        let directory = match get_bundle_directory(&input)? {
            directory if directory.exists() => directory,
            _ => get_bundle_directory(&project()?.find_host_file(&self.host)?)?,
        };
        ensure!(directory.exists(), "{directory} does not exist: run `oldiron build {input}` first");
        Ok(directory)
    }

    /// Returns its name in the target directory.
    fn install(&self, source: &Utf8Path) -> Result<&'static str> {
        if source.is_file() {
            let (_guard, unpacked) = create_scratch_directory()?;
            process::capture_stdout(
                Command::new("tar").args(["--force-local", "-xf"]).arg(source).arg("-C").arg(&unpacked),
            )
            .and_then(|_| process::capture_stdout(Command::new("chmod").args(["-R", "u+w"]).arg(&unpacked)))
            .with_context(|| format!("cannot unpack {source}"))?;
            let mut directories = list_directory(&unpacked)?.into_iter().chain([unpacked]);
            let bundle = directories.find(|directory| directory.join(manifest::FILE).exists());
            return self.install(&bundle.with_context(|| format!("{source} holds no bundle"))?);
        }
        if is_recipe(source) {
            self.upload(source, &["."], "recipe", "")?;
            eprintln!("the recipe lists the GPU; nothing checks its answers");
            return Ok("recipe");
        }
        let manifest = Manifest::read(source)?;
        // The manifest goes first, so that the files of an interrupted copy are recognized as the bundle's.
        let files = Vec::from_iter([manifest::FILE].into_iter().chain(manifest.files.keys().map(|name| name.as_str())));
        self.upload(source, &files, "bundle", &manifest.id).map(|()| "current")
    }

    pub fn run(&self, project: impl Fn() -> Result<Project>) -> Result<()> {
        let name = if self.rollback {
            self.run_on_target("rollback", "", Stdio::null()).map(|()| "current")?
        } else {
            let source = self.resolve_source(project)?;
            eprintln!("copying {source} to {}", self.destination);
            self.install(&source)?
        };
        eprintln!("in use on {}: {}/{name}/bin", self.destination, self.target_directory);
        Ok(())
    }
}

fn is_archive(path: &Utf8Path) -> bool {
    path.file_name().is_some_and(|name| name.contains(".tar") || name.ends_with(".tgz") || name.ends_with(".txz"))
}

/// A bundle has one engine where the recipe has upstream's own programs.
fn is_recipe(directory: &Utf8Path) -> bool {
    directory.join("libexec/llama-cli").exists()
}
