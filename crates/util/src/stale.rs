//! Removes directories that earlier runs left behind.

use std::fs;
use std::path::Path;
use std::time::Duration;

/// Removes each directory in `parent` whose name starts with `prefix` and whose mtime is over `max_age_days` old.
pub fn remove_stale_directories(parent: &Path, prefix: &str, max_age_days: u64) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        let is_stale = age.is_some_and(|age| age > Duration::from_secs(max_age_days * 24 * 3600));
        if is_stale && entry.file_name().to_string_lossy().starts_with(prefix) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[test]
fn keeps_recent_directories_and_other_prefixes() {
    let parent = tempfile::tempdir().unwrap();
    let kept = [("boot-old", 3), ("boot-new", 1), ("shaders", 3)].map(|(name, age_days)| {
        let directory = parent.path().join(name);
        fs::create_dir(&directory).unwrap();
        let modified = std::time::SystemTime::now() - Duration::from_secs(age_days * 24 * 3600);
        fs::File::open(&directory).unwrap().set_modified(modified).unwrap();
        remove_stale_directories(parent.path(), "boot-", 2);
        directory.exists()
    });
    assert_eq!(kept, [false, true, true]);
}
