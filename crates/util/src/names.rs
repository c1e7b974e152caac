//! Fuzzy matching of names in user input.

/// `Ubuntu 24.04`, `ubuntu-24.04` and `ubuntu_24.04` are equivalent.
pub fn are_equivalent(a: &str, b: &str) -> bool {
    normalize(a) == normalize(b)
}

/// A predicate for the YAML key `expected`. It also ignores dots, so `llama.cpp` matches `llama-cpp`.
pub fn create_key_matcher(expected: &str) -> impl Fn(&str) -> bool {
    let normalize_key = |key: &str| normalize(key).replace('.', "");
    let expected = normalize_key(expected);
    move |key| normalize_key(key) == expected
}

/// Whether `input` is within edit distance 1 of `name`. A name of up to 4 bytes must match exactly.
pub fn is_typo_of(name: &str, input: &str) -> bool {
    strsim::osa_distance(&normalize(name), &normalize(input)) <= usize::from(name.len() > 4)
}

fn normalize(name: &str) -> String {
    let letters = name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '-' | '_'));
    letters.flat_map(char::to_lowercase).collect()
}

/// The error message for a `value` that is not in `choices`, with the most similar choice as a hint.
pub fn format_unknown(kind: &str, value: &str, choices: &[&str]) -> String {
    let truncated: String = value.chars().take(80).collect();
    let input = normalize(&truncated);
    let nearest = choices
        .iter()
        .map(|choice| (strsim::jaro_winkler(&input, &normalize(choice)), choice))
        .filter(|(similarity, _)| *similarity > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = nearest.map(|(_, choice)| format!("; did you mean `{choice}`?")).unwrap_or_default();
    format!("unknown {kind} `{truncated}`{hint}\n  choices: {}", choices.join(", "))
}
