//! The user's home directory, for a statically linked program.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{env, fs};

/// A systemd system unit has no `HOME`. `std::env::home_dir` would then call `getpwuid_r`, which loads the
/// machine's NSS libraries into this static program and crashes.
pub fn get_home_directory() -> Option<PathBuf> {
    let from_environment = env::var_os("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    from_environment.or_else(|| find_in_passwd(&fs::read("/etc/passwd").ok()?, fs::metadata("/proc/self").ok()?.uid()))
}

fn find_in_passwd(passwd: &[u8], uid: u32) -> Option<PathBuf> {
    String::from_utf8_lossy(passwd).lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
        [_name, _password, id, _group, _full_name, home, _shell] if id.parse() == Ok(uid) => Some(home.into()),
        _ => None,
    })
}

#[test]
fn finds_the_passwd_entry_of_a_uid() {
    let passwd = b"root:x:0:0:root:/root:/bin/sh\n+\nllm:x:998:0::/var/lib/llm:/bin/false\n";
    assert_eq!(
        [0, 998, 1000].map(|uid| find_in_passwd(passwd, uid)),
        [Some("/root".into()), Some("/var/lib/llm".into()), None]
    );
}
