//! Generates `engine/runtime/protocol.h` from the JSON schemas of this crate's types, which schemars derives from
//! the same attributes as serde.

use std::{env, fs};

use heck::{ToShoutySnakeCase, ToUpperCamelCase};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use crate::report::{DevicesReport, DownloadReport, LogitsReport, SettingsReport, TextReport};
use crate::{CONFIG_VARIABLE, EngineConfig, Event, exit_code};

const HEADER_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../engine/runtime/protocol.h");

fn get_elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn get_strings(array: &Value) -> impl Iterator<Item = &str> {
    get_elements(array).filter_map(Value::as_str)
}

fn format_comment(schema: &Value, indent: &str) -> String {
    schema["description"].as_str().unwrap_or_default().lines().map(|line| format!("{indent}// {line}\n")).collect()
}

struct Field<'a> {
    name: &'a str,
    cpp_type: String,
    schema: &'a Value,
}

/// The key that names a variant of an internally tagged enum, and its value.
fn find_tag(schema: &Value) -> Option<(&str, &str)> {
    let mut properties = schema["properties"].as_object()?.iter();
    properties.find_map(|(key, property)| Some((key.as_str(), property["const"].as_str()?)))
}

fn format_initializer(field: &Field<'_>) -> String {
    match &field.schema["default"] {
        Value::String(variant) if field.schema["$ref"].is_string() => {
            format!(" = {}::{}", field.cpp_type, variant.to_shouty_snake_case())
        }
        literal @ (Value::Bool(_) | Value::Number(_) | Value::String(_)) => format!(" = {literal}"),
        Value::Array(elements) if !elements.is_empty() => panic!("the default of {} must be empty", field.name),
        _ => " = {}".into(),
    }
}

/// Empty unless the length of every field's JSON is bounded.
fn format_fixed_json_function(name: &str, (tag_key, tag): (&str, &str), fields: &[Field<'_>]) -> String {
    if fields.is_empty() || !fields.iter().all(|field| ["bool", "int32_t"].contains(&field.cpp_type.as_str())) {
        return String::new();
    }
    let append_field =
        |Field { name, .. }: &Field<'_>| format!("      .append(R\"(,\"{name}\":)\").append(value.{name})\n");
    let appends: String = fields.iter().map(append_field).collect();
    format!(
        "\ninline FixedJson to_fixed_json(const {name}& value) {{\n  \
        return FixedJson().append(R\"({{\"{tag_key}\":\"{tag}\")\")\n{appends}      .append(\"}}\");\n}}\n"
    )
}

struct Generator {
    /// The schemas that are not yet in `output`.
    pending: Map<String, Value>,
    output: String,
}

impl Generator {
    /// Emits the definitions that the type depends on.
    fn resolve_type(&mut self, schema: &Value) -> String {
        if let Some(name) = schema["$ref"].as_str().and_then(|reference| reference.rsplit('/').next()) {
            self.emit_definition(name);
            return name.into();
        }
        if let Some(inner) = get_elements(&schema["anyOf"]).next() {
            return format!("std::optional<{}>", self.resolve_type(inner));
        }
        if let Some(json_type) = get_strings(&schema["type"]).next() {
            let mut inner = schema.clone();
            inner["type"] = json_type.into();
            return format!("std::optional<{}>", self.resolve_type(&inner));
        }
        match (schema["type"].as_str(), schema["format"].as_str()) {
            (Some("boolean"), _) => "bool".into(),
            (Some("string"), _) => "std::string".into(),
            (Some("integer"), Some(format)) => format!("{format}_t"),
            (Some("number"), Some(format)) => format.into(),
            // Tensor data. nlohmann/json writes null for a float that is not finite.
            (Some("array"), _) if schema["items"]["format"] == "double" => "std::vector<float>".into(),
            (Some("array"), _) => format!("std::vector<{}>", self.resolve_type(&schema["items"])),
            (Some("object"), _) => {
                format!("std::map<std::string, {}>", self.resolve_type(&schema["additionalProperties"]))
            }
            _ => panic!("no C++ type for the schema {schema}"),
        }
    }

    fn emit_definition(&mut self, name: &str) {
        match self.pending.remove(name) {
            Some(schema) if schema["enum"].is_array() => self.emit_enum(name, &schema),
            Some(schema) if schema["oneOf"].is_array() => self.emit_variant(name, &schema),
            Some(schema) => self.emit_struct(name, &schema),
            None => {}
        }
    }

    fn emit_enum(&mut self, name: &str, schema: &Value) {
        let texts = Vec::from_iter(get_strings(&schema["enum"]));
        let enumerators = Vec::from_iter(texts.iter().map(|text| text.to_shouty_snake_case())).join(", ");
        let (mut writes, mut reads) = (String::new(), String::new());
        for text in texts {
            let enumerator = format!("{name}::{}", text.to_shouty_snake_case());
            writes += &format!("  if (value == {enumerator}) json = \"{text}\";\n");
            reads += &format!("  if (json == \"{text}\") return void(value = {enumerator});\n");
        }
        self.output += &format!(
            "\n{}enum class {name} {{ {enumerators} }};\n\n\
            template <class Json> void to_json(Json& json, {name} value) {{\n{writes}}}\n\n\
            template <class Json> void from_json(const Json& json, {name}& value) {{\n{reads}  \
            throw std::invalid_argument(\"invalid {name}: \" + json.dump());\n}}\n",
            format_comment(schema, "")
        );
    }

    fn emit_struct(&mut self, name: &str, schema: &Value) {
        let tag = find_tag(schema);
        // Unlike `properties`, `required` is in declaration order. A serialization schema requires every field.
        let names = get_strings(&schema["required"]).filter(|name| tag.is_none_or(|(key, _)| key != *name));
        let fields = Vec::from_iter(names.map(|name| {
            let schema = &schema["properties"][name];
            Field { name, cpp_type: self.resolve_type(schema), schema }
        }));
        let (mut members, mut reads) = (String::new(), String::new());
        let mut writes = tag.map(|(key, value)| format!("  json[\"{key}\"] = \"{value}\";\n")).unwrap_or_default();
        for field @ Field { name, cpp_type, schema } in &fields {
            members += &format!("{}  {cpp_type} {name}{};\n", format_comment(schema, "  "), format_initializer(field));
            writes += &format!("  detail::write_field(json, \"{name}\", value.{name});\n");
            reads += &format!("  detail::read_field(json, \"{name}\", value.{name});\n");
        }
        let (json, value) = if fields.is_empty() { ("", "") } else { (" json", " value") };
        self.output += &format!(
            "\n{}struct {name} {{\n{members}  bool operator==(const {name}&) const = default;\n}};\n\n\
            template <class Json> void to_json(Json& json, const {name}&{value}) {{\n{writes}}}\n\n\
            template <class Json> void from_json(const Json&{json}, {name}&{value}) {{\n{reads}}}\n",
            format_comment(schema, "")
        );
        self.output.extend(tag.map(|tag| format_fixed_json_function(name, tag, &fields)));
    }

    fn emit_variant(&mut self, name: &str, schema: &Value) {
        let (mut alternatives, mut reads) = (Vec::new(), String::new());
        for alternative in get_elements(&schema["oneOf"]) {
            let (key, tag) = find_tag(alternative).unwrap_or_else(|| panic!("{name} must be internally tagged"));
            let struct_name = tag.to_upper_camel_case();
            self.emit_struct(&struct_name, alternative);
            reads += &format!(
                "  if (json.at(\"{key}\") == \"{tag}\") return void(value = json.template get<{struct_name}>());\n"
            );
            alternatives.push(struct_name);
        }
        self.output += &format!(
            "\n{}using {name} = std::variant<\n    {}>;\n\n\
            template <class Json> void to_json(Json& json, const {name}& value) {{\n  \
            std::visit([&](const auto& alternative) {{ to_json(json, alternative); }}, value);\n}}\n\n\
            template <class Json> void from_json(const Json& json, {name}& value) {{\n{reads}  \
            throw std::invalid_argument(\"invalid {name}: \" + json.dump());\n}}\n",
            format_comment(schema, ""),
            alternatives.join(",\n    ")
        );
    }
}

fn generate_header() -> String {
    let mut schemas = SchemaSettings::default().for_serialize().into_generator();
    let roots = [
        schemas.subschema_for::<EngineConfig>(),
        schemas.subschema_for::<Event>(),
        schemas.subschema_for::<DevicesReport>(),
        schemas.subschema_for::<LogitsReport>(),
        schemas.subschema_for::<TextReport>(),
        schemas.subschema_for::<SettingsReport>(),
        schemas.subschema_for::<DownloadReport>(),
    ];
    let mut generator =
        Generator { pending: schemas.take_definitions(false), output: include_str!("prelude.h").into() };
    // The prelude defines it.
    generator.pending.remove("Path");
    generator.output += &format!("\ninline constexpr char CONFIG_VARIABLE[] = \"{CONFIG_VARIABLE}\";\n\n");
    for (name, code) in exit_code::ALL {
        generator.output += &format!("inline constexpr int EXIT_{name} = {code};\n");
    }
    for root in &roots {
        generator.resolve_type(root.as_value());
    }
    generator.output + "\n}  // namespace protocol\n"
}

#[test]
fn the_committed_header_is_current() {
    let expected = generate_header();
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(HEADER_PATH, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(HEADER_PATH).unwrap() == expected,
        "engine/runtime/protocol.h is stale: run `UPDATE_HEADER=1 cargo test -p oldiron-protocol`"
    );
}
