//! The protocol between the launcher and the engine.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::*;

#[test]
fn the_mock_engine_follows_the_protocol() {
    contract::assert_engine_follows_protocol(&Target::create_mock());
}

#[test]
fn a_state_directory_that_is_not_utf8_reaches_the_engine() {
    let target = Target::create_mock_ps4();
    let state_directory = target.path("").join(OsStr::from_bytes(b"state-\xff"));
    target.add_mock_rule("llama-completion", Action::Work(12.0));
    target
        .create_completion()
        .env("XDG_STATE_HOME", state_directory)
        .assert_success()
        .assert_output_contains("the work of 12 long runs");
}
