//! How a value is written in a path, a query, a header or a form: OpenAPI's `style` and `explode`.

use dalsegno_core::json;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Simple,
    Label,
    Matrix,
    Form,
    DeepObject,
    /// The whole value, as JSON.
    Json,
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    kind: Kind,
    explode: bool,
    /// Between the items of a value that is not exploded.
    separator: &'static str,
}

/// Makes a name or a value safe for its place.
pub(super) type Escape = fn(&str) -> String;

impl Style {
    pub const JSON: Self = Self { kind: Kind::Json, explode: false, separator: "" };

    /// From a parameter or an encoding of version 3. `is_form` says which style its place has by default.
    pub fn of(source: &Value, is_form: bool) -> Result<Self, String> {
        let name = source["style"].as_str().unwrap_or(if is_form { "form" } else { "simple" });
        let (kind, separator) = match name {
            "simple" => (Kind::Simple, ","),
            "label" => (Kind::Label, ","),
            "matrix" => (Kind::Matrix, ","),
            "form" => (Kind::Form, ","),
            "spaceDelimited" => (Kind::Form, " "),
            "pipeDelimited" => (Kind::Form, "|"),
            "deepObject" => (Kind::DeepObject, ","),
            other => return Err(format!("it has the unknown style `{other}`")),
        };
        Ok(Self { kind, explode: source["explode"].as_bool().unwrap_or(name == "form"), separator })
    }

    /// From a parameter of version 2.0.
    pub fn of_swagger(source: &Value, is_form: bool) -> Self {
        let format = source["collectionFormat"].as_str().unwrap_or_default();
        let separator = [("ssv", " "), ("tsv", "\t"), ("pipes", "|")].into_iter().find(|(name, _)| *name == format);
        let kind = if is_form { Kind::Form } else { Kind::Simple };
        Self {
            kind,
            explode: format == "multi" && is_form,
            separator: separator.map_or(",", |(_, separator)| separator),
        }
    }

    /// For a query, a form or cookies.
    pub fn pairs(self, name: &str, value: &Value, escape: Escape) -> Vec<(String, String)> {
        let pair = |name: &str, value: &Value| (escape(name), escape(&json::plain(value)));
        match (self.kind, value) {
            (_, Value::Null) => Vec::new(),
            (Kind::Json, _) => vec![(escape(name), escape(&value.to_string()))],
            (Kind::DeepObject, Value::Object(fields)) => {
                fields.iter().flat_map(|(key, field)| self.pairs(&format!("{name}[{key}]"), field, escape)).collect()
            }
            (Kind::DeepObject, Value::Array(items)) => items
                .iter()
                .enumerate()
                .flat_map(|(index, item)| self.pairs(&format!("{name}[{index}]"), item, escape))
                .collect(),
            (_, Value::Array(items)) if self.explode => items.iter().map(|item| pair(name, item)).collect(),
            (_, Value::Object(fields)) if self.explode => {
                fields.iter().filter(|(_, field)| !field.is_null()).map(|(key, field)| pair(key, field)).collect()
            }
            _ => vec![(escape(name), self.joined(value, escape))],
        }
    }

    /// For a path or a header.
    pub fn text(self, name: &str, value: &Value, escape: Escape) -> String {
        let exploded = |between: &str| {
            let texts = self.pairs(name, value, escape).into_iter().map(|(key, text)| {
                match value.is_object() || self.kind == Kind::Matrix {
                    true => format!("{key}={text}"),
                    false => text,
                }
            });
            Vec::from_iter(texts).join(between)
        };
        match (self.kind, self.explode) {
            (Kind::Json, _) => escape(&value.to_string()),
            (Kind::Matrix, _) => format!(";{}", exploded(";")),
            (Kind::Label, true) => format!(".{}", exploded(".")),
            (Kind::Label, false) => format!(".{}", self.joined(value, escape)),
            (_, true) => exploded(","),
            (_, false) => self.joined(value, escape),
        }
    }

    fn joined(self, value: &Value, escape: Escape) -> String {
        let plain = |value: &Value| escape(&json::plain(value));
        let parts: Vec<_> = match value {
            Value::Array(items) => items.iter().map(plain).collect(),
            Value::Object(fields) => fields.iter().flat_map(|(key, field)| [escape(key), plain(field)]).collect(),
            _ => vec![plain(value)],
        };
        // A comma within an item is escaped, and so can be told from one between items.
        parts.join(&if self.separator == "," { ",".into() } else { escape(self.separator) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The table of style examples in OpenAPI 3.1.1.
    #[test]
    fn each_style_writes_a_string_a_list_and_an_object_as_the_specification_does() {
        let values = [json!("blue"), json!(["blue", "black"]), json!({ "R": 100, "G": 200 })];
        for (style, explode, expected) in [
            ("matrix", false, [";color=blue", ";color=blue,black", ";color=R,100,G,200"]),
            ("matrix", true, [";color=blue", ";color=blue;color=black", ";R=100;G=200"]),
            ("label", false, [".blue", ".blue,black", ".R,100,G,200"]),
            ("label", true, [".blue", ".blue.black", ".R=100.G=200"]),
            ("simple", false, ["blue", "blue,black", "R,100,G,200"]),
            ("simple", true, ["blue", "blue,black", "R=100,G=200"]),
            ("form", false, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
            ("form", true, ["color=blue", "color=blue&color=black", "R=100&G=200"]),
            ("spaceDelimited", false, ["color=blue", "color=blue black", "color=R 100 G 200"]),
            ("pipeDelimited", false, ["color=blue", "color=blue|black", "color=R|100|G|200"]),
            ("deepObject", true, ["color=blue", "color[0]=blue&color[1]=black", "color[R]=100&color[G]=200"]),
        ] {
            let style = Style::of(&json!({ "style": style, "explode": explode }), false).unwrap();
            let written = values.each_ref().map(|value| match style.kind {
                Kind::Form | Kind::DeepObject => Vec::from_iter(
                    style.pairs("color", value, str::to_owned).iter().map(|(name, text)| format!("{name}={text}")),
                )
                .join("&"),
                _ => style.text("color", value, str::to_owned),
            });
            assert_eq!(written, expected);
        }
    }
}
