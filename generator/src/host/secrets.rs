//! Keeps tokens and keys out of a host's `env`, which is copied to files that every user can read.

/// A name is a secret's if one of its words ends with one of these.
const SECRET_SUFFIXES: [&str; 8] =
    ["TOKEN", "KEY", "KEYS", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS"];
/// A variable with one of these suffixes holds a path, not the secret.
const PATH_SUFFIXES: [&str; 3] = ["_FILE", "_PATH", "_DIR"];
/// How the tokens of Hugging Face, OpenAI, GitHub and GitLab begin.
const TOKEN_PREFIXES: [&str; 6] = ["hf_", "sk-", "ghp_", "gho_", "github_pat_", "glpat-"];
const MIN_TOKEN_LENGTH: usize = 24;

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_secret_word = |word: &str| SECRET_SUFFIXES.iter().any(|secret| word.ends_with(secret));
    name.split(['_', '-']).any(is_secret_word) && !PATH_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

fn is_url_with_secret(word: &str) -> bool {
    let Some((_, rest)) = word.split_once("://") else { return false };
    let has_userinfo = rest.split(['/', '?']).next().is_some_and(|authority| authority.contains('@'));
    let mut parameters = rest.split(['?', '&']).skip(1).filter_map(|parameter| parameter.split_once('='));
    has_userinfo || parameters.any(|(name, _)| is_secret_name(name))
}

fn is_token(word: &str) -> bool {
    let is_one_word = word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    is_one_word && word.len() >= MIN_TOKEN_LENGTH && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

pub fn is_secret(name: &str, value: &str) -> bool {
    is_secret_name(name) && !value.is_empty()
        || ["Bearer ", "PRIVATE KEY-----"].iter().any(|marker| value.contains(marker))
        || value.split_whitespace().any(|word| is_token(word) || is_url_with_secret(word))
}

pub fn format_rejection(name: &str) -> String {
    format!(
        "{name} looks like a secret, and `env` goes into the Nix store and the manifest, which every user can read.\n  \
        Set it where the bundle runs. A server's key can also be in a file there: LLAMA_ARG_API_KEY_FILE."
    )
}
