use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const PROMPTS: [&str; 6] = ["one", "two", "two", "three", "four", "five"];
const RESULTS: &str = "prompts.results.jsonl";

fn with_prompts(target: Target) -> Target {
    target.write("prompts.txt", &format!("\u{feff}{}\r\n\r\n", PROMPTS.join("\r\n")));
    target
}

fn create_target() -> Target {
    with_prompts(Target::create_mock())
}

fn create_batch(target: &Target, flags: &str) -> Command {
    target.command(&format!("ironctl batch prompts.txt -m SMOL {flags}"))
}

fn parse_records(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn read_completed_prompts(target: &Target) -> Vec<String> {
    let prompt = |record: &Value| {
        let prompt = record["prompt"].as_str().unwrap();
        assert_eq!(record["text"], prompt.to_uppercase());
        prompt.to_owned()
    };
    parse_records(&target.read(RESULTS)).iter().map(prompt).collect()
}

/// Starts a batch whose server holds the prompt `three` until the file `go` is there.
fn start_blocked_batch(target: &Target) -> Child {
    let before = target.list_calls("request three").len();
    target.add_mock_rule("request three", Action::WaitFor("go".into()));
    let child = create_batch(target, "").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| target.list_calls("request three").len() > before);
    child
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

fn create_crash() -> Action {
    Action::Exit { status: 134, log: "GGML_ASSERT(n > 0) failed".into() }
}

#[test]
fn stops_at_the_limit_and_resumes_after_a_reboot() {
    let target = with_prompts(Target::create_mock_ps4());
    target.add_mock_rule("request", Action::Work(3.0));
    create_batch(&target, "")
        .assert_exit_code(REBOOT_REQUIRED)
        .assert_output_contains("(run-limit)")
        .assert_output_contains("4 of 6");
    create_batch(&target, "").assert_exit_code(REBOOT_REQUIRED);
    create_batch(&target, "").env("OLDIRON_BOOT_ID", "next").assert_success().assert_output_contains("6 of 6");
    create_batch(&target, "").assert_success();
    assert_eq!(read_completed_prompts(&target), PROMPTS);
}

#[test]
fn survives_kill_9() {
    let target = create_target();
    let child = start_blocked_batch(&target);
    create_batch(&target, "").assert_exit_code(1).assert_output_contains("another batch is writing");
    kill(child);
    target.clear_mock_rules();
    create_batch(&target, "").assert_success();
    assert_eq!(read_completed_prompts(&target), PROMPTS);
}

#[test]
fn a_stall_stops_the_batch_and_invalidates_the_self_test() {
    let target = create_target();
    create_batch(&target, "-o warm-up").assert_success();
    target.add_mock_rule("request three", Action::Hang);
    create_batch(&target, "")
        .env("OLDIRON_TIME_LIMIT", "3")
        .assert_exit_code(REBOOT_REQUIRED)
        .assert_output_contains("made no progress for 3 s");
    target.clear_mock_rules();
    create_batch(&target, "").assert_success().assert_output_contains(SELF_TEST_MESSAGE);
    assert_eq!(read_completed_prompts(&target), PROMPTS);
}

#[test]
fn a_gpu_fault_stops_the_batch_and_a_second_one_skips_the_prompt() {
    let target = create_target();
    target.add_mock_rule("request three", Action::Fault("vm-fault".into()));
    create_batch(&target, "")
        .assert_exit_code(REBOOT_REQUIRED)
        .assert_output_contains("stopped (vm-fault)")
        .assert_output_contains("3 of 6");
    create_batch(&target, "")
        .assert_exit_code(1)
        .assert_output_contains("line 4: the server failed (vm-fault)")
        .assert_output_contains("5 of 6");
    target.clear_mock_rules();
    create_batch(&target, "").assert_success();
    assert_eq!(read_completed_prompts(&target), ["one", "two", "two", "four", "five", "three"]);
}

#[test]
fn a_prompt_that_hangs_the_machine_twice_is_deferred() {
    let target = create_target();
    (0..3).for_each(|_| kill(start_blocked_batch(&target)));
    assert_eq!(read_completed_prompts(&target), ["one", "two", "two", "four", "five"]);
}

#[test]
fn failing_prompts_do_not_block_later_ones() {
    let target = Target::create_mock();
    target.write("prompts.txt", &("long\n".repeat(12) + "odd\npoison\nlast\n"));
    target.add_mock_rule("request long", Action::Reject { status: 400, message: "too long".into() });
    target.add_mock_rule("request odd", Action::Reject { status: 500, message: "the template failed".into() });
    target.add_mock_rule("request poison", create_crash());
    let outcome = create_batch(&target, "")
        .assert_exit_code(1)
        .assert_output_contains("line 12: too long")
        .assert_output_contains("line 13: the template failed");
    outcome.assert_output_contains("line 14: the server failed (crash)").assert_output_contains("1 of 15");
    assert_eq!(read_completed_prompts(&target), ["last"]);
}

#[test]
fn a_server_that_always_crashes_is_not_started_for_every_prompt() {
    let target = create_target();
    target.write("prompts.txt", "bad a\nbad b\nbad c\nbad d\nlast\n");
    target.add_mock_rule("request bad", create_crash());
    create_batch(&target, "").assert_exit_code(REBOOT_REQUIRED).assert_output_contains("stopped (crash)");
    assert_eq!(target.list_calls("request").len(), 3);
    create_batch(&target, "").assert_exit_code(1).assert_output_contains("1 of 5");
}

#[test]
fn stops_when_its_results_are_edited_and_loses_nothing() {
    for edit in [format!("sed -i 1d {RESULTS}"), format!("rm {RESULTS}"), format!("truncate -s 0 {RESULTS}")] {
        let target = create_target();
        let child = start_blocked_batch(&target);
        target.program("env", &edit).assert_success();
        target.write("go", "");
        let output = child.wait_with_output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("another program has changed"), "{output:?}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
        create_batch(&target, "").assert_success();
        assert_eq!(read_completed_prompts(&target).len(), PROMPTS.len());
    }
}

#[test]
fn resuming_with_different_parameters_is_refused() {
    let target = create_target();
    let with = |flags: &str| target.command(&format!("ironctl batch prompts.txt -m model.gguf {flags}"));
    target.write("model.gguf", "GGUF one");
    target.write("other.gguf", "GGUF two");
    with("-- --temp 0").assert_success();
    target.write("prompts.txt", "six\n");
    with("-n 9 -- --temp 0").assert_exit_code(1).assert_output_contains("(-n) was 512, and is now 9");
    with("--raw -- --temp 0").assert_exit_code(1).assert_output_contains("--raw was not given");
    with("-- --temp 1").assert_exit_code(1).assert_output_contains("--temperature was 0, and is now 1");
    with("-- --temp 0").env("LLAMA_ARG_TOP_K", "3").assert_exit_code(1).assert_output_contains("--top-k was not set");
    with("-- --temp 0 -m other.gguf")
        .assert_exit_code(1)
        .assert_output_contains("was model.gguf, and is now other.gguf");
    target.write("model.gguf", "GGUF two");
    with("-- --temp 0").assert_exit_code(1).assert_output_contains("model.gguf had other contents");
    assert_eq!(read_completed_prompts(&target), PROMPTS);

    target.write("renamed.gguf", "GGUF one");
    with("-- --temp 0.0 -m renamed.gguf -ub 64 -c 8192 --device none")
        .assert_success()
        .assert_output_contains("line 1 is answered");
}

#[test]
fn replacing_any_file_that_affects_the_answers_is_refused() {
    let target = create_target();
    let cases = [
        ("--lora-scaled a.gguf:0.5", "a.gguf"),
        ("--lora b.gguf,a.gguf", "a.gguf"),
        ("--lora a.gguf --lora b.gguf", "a.gguf"),
        ("--control-vector b.gguf,a.gguf", "a.gguf"),
        ("--control-vector-scaled a.gguf:2,b.gguf:3", "a.gguf"),
        ("--shard a.gguf", "a.gguf"),
        ("--mmproj a.gguf", "a.gguf"),
        ("-m split-00001-of-00002.gguf", "split-00002-of-00002.gguf"),
        ("-hf remote", "hub/remote.gguf"),
    ];
    for file in ["b.gguf", "split-00001-of-00002.gguf"] {
        target.write(file, "GGUF unchanged");
    }
    for (flags, file) in cases {
        let run_batch = |contents: &str, prompts: &str| {
            target.write(file, contents);
            target.write("prompts.txt", prompts);
            create_batch(&target, &format!("-- {flags}")).capture_outcome()
        };
        target.write(RESULTS, "");
        assert_eq!(run_batch("GGUF first", "one").code, Some(0), "{flags}");
        let outcome = run_batch("GGUF second", "one\ntwo");
        assert_eq!(outcome.code, Some(1), "{flags}");
        outcome.assert_output_contains(file.trim_start_matches("hub/"));
        assert_eq!(run_batch("GGUF first", "one\ntwo").code, Some(0), "{flags}");
        assert_eq!(read_completed_prompts(&target), ["one", "two"]);
    }
}

#[test]
fn changing_the_scale_of_a_repeated_adapter_is_refused() {
    let target = create_target();
    target.write("a.gguf", "GGUF a");
    target.write("b.gguf", "GGUF b");
    create_batch(&target, "-- --lora-scaled a.gguf:0.5 --lora-scaled b.gguf:1").assert_success();
    create_batch(&target, "-- --lora-scaled a.gguf:0.50 --lora-scaled b.gguf:1").assert_success();
    create_batch(&target, "-- --lora-scaled a.gguf:2 --lora-scaled b.gguf:1")
        .assert_exit_code(1)
        .assert_output_contains("a.gguf");
    create_batch(&target, "-- --lora-scaled b.gguf:1").assert_exit_code(1).assert_output_contains("a.gguf");
}

#[test]
fn a_restarted_server_does_not_load_a_replaced_file() {
    let target = create_target();
    target.write("adapter.gguf", "GGUF first");
    target.add_mock_rule("request three", Action::WaitFor("go".into()));
    target.add_mock_rule("request three", create_crash());
    let mut process = spawn_background(&mut create_batch(&target, "-- --lora adapter.gguf"));
    wait_until(|| target.list_calls("request three").len() == 1);
    target.write("adapter.gguf", "GGUF second");
    target.write("go", "");
    assert_eq!(process.0.wait().unwrap().code(), Some(1));
    assert_eq!(read_completed_prompts(&target), ["one", "two", "two"]);
}

#[test]
fn a_prompts_fields_reach_the_server_and_the_result() {
    let target = Target::create_mock();
    let chat = json!([{ "role": "user", "content": "hi" }, { "role": "assistant", "content": "yes" }, { "role": "user", "content": "why" }]);
    let prompts =
        json!([{ "id": 7, "prompt": "a", "system": "terse", "max_tokens": 3 }, { "id": "x", "messages": chat }]);
    target.write("prompts.txt", &prompts.to_string());
    create_batch(&target, "--raw").assert_exit_code(1).assert_output_contains("drop --raw");
    create_batch(&target, "").assert_success();
    create_batch(&target, "").assert_success();
    assert_eq!(target.list_calls("request").len(), 2);
    assert_eq!(
        [target.list_calls("max_tokens=3 terse a").len(), target.list_calls("max_tokens=512 hi yes why").len()],
        [1, 1]
    );
    assert_eq!(read_completed_prompts(&target), ["a", "why"]);
    assert_eq!(json!(Vec::from_iter(parse_records(&target.read(RESULTS)).iter().map(|it| &it["id"]))), json!([7, "x"]));
}

#[test]
fn results_of_the_first_release_resume_although_they_have_no_id() {
    let target = Target::create_mock();
    copy_tree(&get_project_root().join("tests/released/0.1.0/results.jsonl"), &target.path("p.results.jsonl"));
    target.write("p.jsonl", r#"{"id": 1, "prompt": "one"} {"id": 2, "prompt": "two"}"#);
    target
        .command("ironctl batch p.jsonl -m SMOL")
        .assert_exit_code(1)
        .assert_output_contains("the model was self-test.gguf");
    target.command("ironctl batch p.jsonl -m TINY").assert_success().assert_output_contains("2 of 2");
    assert_eq!(target.list_calls("request").len(), 1);
}

#[test]
fn results_without_files_resume_although_they_fingerprint_the_model_that_hf_replaced() {
    let target = Target::create_mock();
    target.write("hub/remote.gguf", "GGUF of the hub");
    let mut record = parse_records(include_str!("../../released/748b055/results.jsonl")).remove(0);
    record["made_with"]["settings"] = json!({ "hf-repo": "remote" });
    target.write(RESULTS, &format!("{record}\n"));
    target.write("prompts.txt", "one\ntwo");
    create_batch(&target, "-n 4 -- -hf remote").assert_success();
    assert_eq!([target.list_calls("request one").len(), target.list_calls("request two").len()], [0, 1]);
}

#[test]
fn works_in_a_pipeline() {
    let target = create_target();
    let in_shell = |line: &str, flags: &str| {
        wrap_command(&["sh", "-c", line, "sh"], &target.command(&format!("ironctl batch {flags} -m SMOL")))
    };
    let lines = [
        ("\"$@\" | cat", "prompts.txt -o /dev/stdout"),
        ("cat prompts.txt | \"$@\"", "- -o -"),
        ("\"$@\" > file; cat file", "prompts.txt -o /dev/stdout"),
    ];
    for (line, flags) in lines {
        assert_eq!(
            parse_records(&in_shell(line, flags).assert_success().assert_output_contains("6 of 6").stdout).len(),
            PROMPTS.len()
        );
    }
    in_shell("\"$@\" < prompts.txt", "/dev/stdin").assert_exit_code(1).assert_output_contains("--output");
}

#[test]
fn a_full_disk_loses_nothing() {
    let target = create_target();
    let prompts = ["a", "b", "c", "d"].map(|letter| letter.repeat(700));
    target.write("prompts.txt", &prompts.join("\n"));
    let copy_script = format!("\"$@\"; status=$?; cp small/out {RESULTS}; exit $status");
    let command = wrap_command(&["sh", "-c", &copy_script, "sh"], &create_batch(&target, "-o small/out"));
    let mounts = "mkdir small; mount -t tmpfs -o size=4k none small";
    with_mounts(mounts, &command)
        .assert_exit_code(1)
        .assert_output_contains("No space left")
        .assert_output_contains("Earlier results are safe");
    assert!(!read_completed_prompts(&target).is_empty());
    create_batch(&target, "").assert_success();
    assert_eq!(read_completed_prompts(&target), prompts);
}
