//! Parses ggml-rpc-server's flags. For an unknown flag, that program would print its help and exit with status 0.

use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use oldiron_hardware::variables::Env;

use crate::run::kernel_settings::{self, LlamaOption};
use crate::run::user_options::{DEVICE, FLASH_ATTENTION, UBATCH, UserOptions};
use crate::state::variables::{BOOLEAN, Syntax};

const FLASH_ATTENTION_MODE: Syntax<&str> = Syntax {
    expected: "`on`, `off` or `auto`",
    parser: |text| match text {
        "auto" | "-1" => Some("auto"),
        _ => (BOOLEAN.parser)(text).map(|is_enabled| if is_enabled { "on" } else { "off" }),
    },
};
const TOKEN_COUNT: Syntax<u32> = Syntax { expected: "a number of tokens", parser: |text| text.parse().ok() };

/// A worker receives its graphs from another machine, which passes its context options in these variables.
fn read_self_test_settings() -> Result<Env> {
    let mut settings = Env::new();
    for (LlamaOption { variable, .. }, _) in kernel_settings::list_context_options() {
        let value = match variable {
            FLASH_ATTENTION => FLASH_ATTENTION_MODE.read(variable)?.map(Into::into),
            UBATCH => TOKEN_COUNT.read(variable)?.map(|size| size.to_string()),
            // The engine validates the cache types, because only it knows them all.
            _ => env::var(variable).ok(),
        };
        settings.extend(value.map(|value| (variable.into(), value)));
    }
    Ok(settings)
}

pub fn parse(arguments: &[OsString]) -> Result<UserOptions> {
    let mut user_options = UserOptions { options: read_self_test_settings()?, ..UserOptions::default() };
    let mut remaining = arguments.iter().map(|argument| argument.to_string_lossy());
    while let Some(flag) = remaining.next() {
        let mut take_value = || remaining.next().with_context(|| format!("{flag} needs a value"));
        match &*flag {
            "-h" | "--help" => return Ok(UserOptions { info_flag: "--help".into(), ..user_options }),
            "-c" | "--cache" => {}
            "-H" | "--host" => drop(take_value()?),
            "-p" | "--port" | "-t" | "--threads" => {
                take_value()?.parse::<u16>().with_context(|| format!("{flag} takes a number up to 65535"))?;
            }
            "-d" | "--device" => drop(user_options.options.insert(DEVICE.into(), take_value()?.replace("CPU", "none"))),
            _ => bail!("ggml-rpc-server has no flag `{flag}`: see its --help"),
        }
    }
    Ok(user_options)
}
