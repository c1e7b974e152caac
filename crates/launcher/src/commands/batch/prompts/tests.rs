use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::parse;

fn parse_requests(name: &str, contents: impl AsRef<[u8]>) -> Value {
    let prompts = parse(contents.as_ref(), name, None).unwrap_or_else(|error| panic!("{error:#}"));
    json!(Vec::from_iter(prompts.into_iter().map(|prompt| prompt.request)))
}

fn encode_utf16_with_bom(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_way_to_save_a_table_gives_the_same_prompts() {
    let expected =
        json!([{ "id": "a", "prompt": "Two\nlines, \"é\"", "max_tokens": 12 }, { "id": "b", "prompt": "5\" disk" }]);
    let files = [
        ("csv", "id,prompt,max_tokens\na,\"Two\nlines, \"\"é\"\"\",12\nb,5\" disk,\n"),
        ("csv", "\u{feff}ID;Prompt ;Max Tokens;\r\na;\"Two\r\nlines, \"\"é\"\"\";12.0;\r\n;;;\r\nb;5\" disk;;\r\n"),
        (
            "csv",
            "sep=,\nMy questions,,\n\nid, prompt, max_tokens\na, \"Two\nlines, \"\"é\"\"\" , 1.2E+01\n  \nb, 5\" disk",
        ),
        ("csv", ",notes,max_tokens,prompt,id\r0,x,12,\"Two\rlines, \"\"é\"\"\",a\r1,,,\"5\"\" disk\",b\r"),
        (
            "ndjson",
            "{\"id\":\"a\",\"prompt\":\"Two\\nlines, \\\"é\\\"\",\"max_tokens\":12}\n\n{\"id\":\"b\",\"prompt\":\"5\\\" disk\",\"system\":null}",
        ),
        ("json", &serde_json::to_string_pretty(&expected).unwrap()),
        ("", &expected.to_string()),
    ];
    for (extension, contents) in files {
        assert_eq!(parse_requests(extension, contents), expected, "{contents}");
    }
    let unicode_text =
        encode_utf16_with_bom("id\tprompt\tmax_tokens\r\na\t\"Two\nlines, \"\"é\"\"\"\t12\r\nb\t5\" disk\t\r\n");
    assert_eq!(parse_requests("txt", unicode_text), expected);
}

#[test]
fn one_column_keeps_its_commas() {
    let expected = json!([{ "prompt": "Well, why?" }, { "prompt": "b" }]);
    assert_eq!(parse_requests("csv", "prompt\nWell, why?\nb\n"), expected);
    assert_eq!(parse_requests("csv", "\"Well, why?\"\nb\n"), expected);
    assert_eq!(parse_requests("txt", "\u{feff}Well, why?\n\u{feff}b\n"), expected);
    assert_eq!(parse_requests("json", r#"["Well, why?", "b"]"#), expected);
}

#[test]
fn lines_that_only_resemble_a_format_stay_lines() {
    for first in ["[INST] Hello", "[1, 2] is a list", "{\"a\": 1}", "\"Quoted\"", "prompt, please be brief", "42"] {
        assert_eq!(parse_requests("txt", format!("{first}\nnext")), json!([{ "prompt": first }, { "prompt": "next" }]));
    }
}

#[test]
fn a_prompt_has_its_line_number() {
    let lines = |extension, text: &str| {
        Vec::from_iter(parse(text.as_bytes(), extension, None).unwrap().iter().map(|it| it.line))
    };
    assert_eq!(lines("csv", "Title\nprompt\n\"a\nb\"\n\n\nc\n"), [3, 7]);
    assert_eq!(lines("json", "[\n{\n\"prompt\": \"a\"},\n\n\"b\"]"), [2, 5]);
}

#[test]
fn an_ambiguous_file_is_rejected_with_its_cause() {
    let files: &[(&str, &[u8], &str)] = &[
        ("csv", b"question\nWhy?\n", "no column is headed `prompt`"),
        ("csv", b"1,Why?\n2,How?\n", "no column is headed `prompt`"),
        ("csv", b"id,prompt\n1,a\n2,Well, why?\n", "line 3 has more cells"),
        ("csv", b"prompt\na\n\"b\nc\n", "line 3: a cell that begins with a quote"),
        ("csv", b"prompt\n\"Ciao\" means what?\n", "line 2: a cell that begins with a quote"),
        ("csv", b"id,prompt\n1,a\nTotal,\n", "line 3: it has no prompt"),
        ("csv", b"prompt,Prompt\na,b\n", "`prompt` is given twice"),
        ("csv", b"prompt;max_tokens\na;1.000\n", "line 2: max_tokens is \"1.000\""),
        ("csv", b"prompt,sytem\na,b\n", "did you mean `system`"),
        ("csv", b"prompt,Temperature\na,0\n", "`Temperature` is not read"),
        ("csv", b"prompt\nsch\xf6n\n", "line 2 is not UTF-8"),
        ("csv", b"prompt\n", "it has no prompts"),
        ("xlsx", b"PK\x03\x04", "an office file"),
        ("txt", b"a\0b\0", "line 1 holds a NUL"),
        ("txt", &b"a\n".repeat(1_000_001), "over a million"),
        ("txt", b"```\na\n```", "code fence"),
        ("txt", b"[\n\"a\",\n]", "it is not JSON"),
        ("yaml", b"- prompt: a", "save it as JSON or CSV"),
        ("jsonl", b"{\"prompt\": \"a\"}\n{\"prompt\": \"b\", \"colour\": 1}", "line 2: unknown field `colour`"),
        ("jsonl", b"{\"prompt\": \"a\", \"messages\": [{\"role\": \"user\"}]}", "both `prompt` and `messages`"),
        ("jsonl", b"{\"prompt\": \"a\", \"id\": 123456789012345678901}", "too many digits"),
    ];
    for (extension, contents, cause) in files {
        let error = format!("{:#}", parse(contents, extension, None).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn csv_round_trips(
        texts in prop::collection::vec("[a\",;é][ a\",;\t\né]{0,8}[a\",;é]", 1..5),
        separator in prop::sample::select(b",;\t".to_vec()),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["prompt", "system"]).unwrap();
        texts.iter().for_each(|text| writer.write_record([text, text]).unwrap());
        let expected = Vec::from_iter(texts.iter().map(|text| json!({ "prompt": text, "system": text })));
        prop_assert_eq!(parse_requests("csv", writer.into_inner().unwrap()), json!(expected));
    }
}
