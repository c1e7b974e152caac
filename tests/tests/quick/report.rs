use crate::support::*;

#[test]
fn a_report_has_the_settings_and_no_private_data() {
    let target = Target::create_mock_ps4();
    target.edit_plan(|plan| {
        plan["host"] = "marguerites-attic".into();
        plan["env"]["LLAMA_ARG_ALIAS"] = "private-alias".into();
    });
    target.write("config/llama.cpp/config.ini", "ubatch-size = 32");
    let mut report = target.command("ironctl report -- -ctk q8_0");
    let outcome = report.env("HF_TOKEN", "private-token").env("RADV_PERFTEST", "nogttspill").assert_success();
    let report =
        outcome.assert_does_not_leak("attic").assert_does_not_leak("private-").assert_does_not_leak("my bundle").json();
    let names = ["LLAMA_ARG_UBATCH", "LLAMA_ARG_CACHE_TYPE_K", "LLAMA_ARG_FLASH_ATTN", "RADV_PERFTEST"];
    assert_eq!(names.map(|name| report["settings"][name].as_str().unwrap()), ["32", "q8_0", "off", "nogttspill"]);
}
