//! Renders the unit file and the environment file, and escapes the user's values in them.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use oldiron_hardware::variables::Env;

const TEMPLATE: &str = include_str!("oldiron.service");

pub struct Unit<'a> {
    pub program: &'a Path,
    pub arguments: &'a [OsString],
    pub working_directory: &'a Path,
    pub variables_file: &'a Path,
    /// Only for the system service.
    pub user: Option<&'a str>,
    pub groups: &'a [&'a str],
}

fn quote_argument(text: &OsStr) -> String {
    let mut quoted = String::new();
    for byte in text.as_encoded_bytes() {
        match byte {
            b'%' => quoted += "%%",
            b'$' => quoted += "$$",
            b' '..=b'~' if !b"\"\\".contains(byte) => quoted.push(char::from(*byte)),
            _ => write!(quoted, "\\x{byte:02x}").expect("writing to a String cannot fail"),
        }
    }
    format!("\"{quoted}\"")
}

/// systemd has no escapes for these settings.
fn escape_path(path: &Path) -> Result<String> {
    let is_unsupported = |c: char| c.is_control() || "\"'\\$*?[".contains(c);
    let text = path.to_str().filter(|text| !text.contains(is_unsupported) && text.trim_end() == *text);
    let text = text
        .with_context(|| format!("a systemd unit cannot hold the path {}: avoid quotes, backslashes, wildcards, `$`, control characters and trailing spaces", path.display()));
    Ok(text?.replace('%', "%%"))
}

impl Unit<'_> {
    pub fn render(&self) -> Result<String> {
        let arguments: String = self.arguments.iter().map(|word| format!(" {}", quote_argument(word))).collect();
        let mut text = format!(
            "{TEMPLATE}ExecStart=\"{}\"{arguments}\nWorkingDirectory={}\nEnvironmentFile={}\n",
            escape_path(self.program)?,
            escape_path(self.working_directory)?,
            escape_path(self.variables_file)?
        );
        if let Some(user) = self.user {
            writeln!(text, "User={}\nSupplementaryGroups={}", escape_path(user.as_ref())?, self.groups.join(" "))?;
            // Opens /dev/kmsg under dmesg_restrict. The systemd-journal group would expose every user's log too.
            text += "# To read GPU faults from the kernel's log.\nAmbientCapabilities=CAP_SYSLOG\n";
        }
        writeln!(text, "\n[Install]\nWantedBy={}.target", if self.user.is_some() { "multi-user" } else { "default" })?;
        Ok(text)
    }
}

pub fn format_variables(variables: &Env) -> String {
    let escaped = |value: &str| {
        ["\\", "\"", "`", "$"].iter().fold(value.to_owned(), |text, c| text.replace(c, &format!("\\{c}")))
    };
    variables.iter().map(|(name, value)| format!("{name}=\"{}\"\n", escaped(value))).collect()
}
