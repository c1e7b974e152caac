//! The user's variables that configure the launcher. Every command parses all of them before it starts.

use std::env;
use std::time::Duration;

use anyhow::{Context, Result};
use oldiron_formats::plan::RunPlan;

pub const UNCHECKED: &str = "OLDIRON_UNCHECKED";
pub const SERVICE: &str = "OLDIRON_SERVICE";
const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_secs(120);
/// About 25 days. In milliseconds it fits any integer type that the engine might use.
const MAX_STALL_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

/// The syntax of a variable's value.
pub struct Syntax<T> {
    /// Completes the error message "NAME is `VALUE`, not …".
    pub expected: &'static str,
    /// Receives the value trimmed and in lower case.
    pub parser: fn(&str) -> Option<T>,
}

impl<T> Syntax<T> {
    /// Returns None if `value` is blank, which means the same as an unset variable.
    pub fn parse(&self, name: &str, value: &str) -> Result<Option<T>> {
        let text = value.trim().to_lowercase();
        if text.is_empty() {
            return Ok(None);
        }
        (self.parser)(&text).map(Some).with_context(|| format!("{name} is `{value}`, not {}", self.expected))
    }

    pub fn read(&self, name: &str) -> Result<Option<T>> {
        self.parse(name, &env::var_os(name).unwrap_or_default().to_string_lossy())
    }
}

/// Accepts llama.cpp's spellings and Mesa's.
pub const BOOLEAN: Syntax<bool> = Syntax {
    expected: "a boolean: 1, true, yes or on, or 0, false, no or off",
    parser: |text| match text {
        "1" | "true" | "t" | "yes" | "y" | "on" | "enabled" => Some(true),
        "0" | "false" | "f" | "no" | "n" | "off" | "disabled" => Some(false),
        _ => None,
    },
};

// Both limits reject 0, which could mean either "no limit" or "nothing is allowed".
const RUN_LIMIT: Syntax<Option<u64>> = Syntax {
    expected: "a number from 1 up or `none`",
    parser: |text| if text == "none" { Some(None) } else { text.parse().ok().filter(|limit| *limit > 0).map(Some) },
};
const TIME_LIMIT: Syntax<Option<Duration>> = Syntax {
    expected: "a positive number of seconds or `none`",
    parser: |text| if text == "none" { Some(None) } else { parse_seconds(text).map(Some) },
};

/// Never returns less than 1 ms, because the engine takes 0 ms for no timeout.
fn parse_seconds(text: &str) -> Option<Duration> {
    let seconds = text.parse().ok().filter(|seconds: &f64| *seconds > 0.0)?;
    Some(Duration::from_millis((seconds * 1000.0).round() as u64).clamp(Duration::from_millis(1), MAX_STALL_TIMEOUT))
}

pub struct Variables {
    /// `OLDIRON_TIME_LIMIT`: how long a process may show no progress. None means no timeout.
    pub stall_timeout: Option<Duration>,
    /// `OLDIRON_RUN_LIMIT`, or the host's limit.
    pub run_limit: Option<u64>,
    /// `OLDIRON_UNCHECKED`.
    pub is_unchecked: bool,
    /// `OLDIRON_SERVICE`, which the service's unit sets. It is not a flag, because after a rollback the same unit
    /// starts an earlier bundle.
    pub is_service: bool,
}

impl Variables {
    pub fn read(plan: &RunPlan) -> Result<Self> {
        Ok(Self {
            stall_timeout: TIME_LIMIT.read("OLDIRON_TIME_LIMIT")?.unwrap_or(Some(DEFAULT_STALL_TIMEOUT)),
            run_limit: RUN_LIMIT.read("OLDIRON_RUN_LIMIT")?.unwrap_or(plan.run_limit),
            is_service: BOOLEAN.read(SERVICE)?.unwrap_or(false),
            is_unchecked: BOOLEAN.read(UNCHECKED)?.unwrap_or(false),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_time_limit_is_rejected_or_within_the_engine_range(seconds in prop::num::f64::ANY) {
            let timeout = TIME_LIMIT.parse("LIMIT", &format!("{seconds:e}")).ok().flatten().flatten();
            prop_assert_eq!(timeout.is_some(), seconds > 0.0);
            prop_assert!(timeout.is_none_or(|timeout| (1..=i32::MAX as u128).contains(&timeout.as_millis())));
        }

        #[test]
        fn a_time_limit_is_exact_to_the_millisecond(milliseconds in 1..100_000_000u64) {
            let text = format!("{}.{:03}", milliseconds / 1000, milliseconds % 1000);
            prop_assert_eq!(parse_seconds(&text), Some(Duration::from_millis(milliseconds)));
        }
    }
}
