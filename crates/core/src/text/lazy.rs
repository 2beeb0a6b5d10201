//! Shows JSON text to a template, and parses only the parts that the template touches.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, OnceLock},
};

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, ObjectRepr};
use serde_json::{Value, value::RawValue};

use super::template::{Variables, data};
use crate::RawJson;

/// A shorter part is parsed whole, each time that it is asked for.
const MIN_LAZY_BYTES: usize = 1024;

pub fn lazy(json: &RawJson) -> Variables {
    part(json, 0..json.as_str().len())
}

fn part(json: &RawJson, range: Range<usize>) -> Variables {
    let text = &json.as_str()[range.clone()];
    if text.len() >= MIN_LAZY_BYTES && text.starts_with(['[', '{']) {
        return Variables::from_object(Container { json: json.clone(), range, parts: OnceLock::new() });
    }
    data(&serde_json::from_str::<Value>(text).unwrap_or_default())
}

/// An array or an object, as a range of its document.
#[derive(Debug)]
struct Container {
    json: RawJson,
    range: Range<usize>,
    parts: OnceLock<Parts>,
}

#[derive(Debug, Default)]
struct Parts {
    ranges: Vec<Range<usize>>,
    /// The position of each of an object's fields.
    names: IndexMap<String, usize>,
    /// By position. They are kept, so that each is split only once.
    long: HashMap<usize, Variables>,
}

impl Container {
    fn is_array(&self) -> bool {
        self.json.as_str()[self.range.clone()].starts_with('[')
    }

    fn parts(&self) -> &Parts {
        self.parts.get_or_init(|| self.split().unwrap_or_default())
    }

    fn split(&self) -> serde_json::Result<Parts> {
        let document = self.json.as_str();
        let text = &document[self.range.clone()];
        let (names, values): (_, Vec<&RawValue>) = if self.is_array() {
            (IndexMap::new(), serde_json::from_str(text)?)
        } else {
            let fields: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
            fields.into_iter().enumerate().map(|(position, (name, value))| ((name, position), value)).unzip()
        };
        let range = |value: &RawValue| {
            let start = value.get().as_ptr().addr() - document.as_ptr().addr();
            start..start + value.get().len()
        };
        let ranges: Vec<_> = values.into_iter().map(range).collect();
        let long = ranges.iter().enumerate().filter(|(_, range)| range.len() >= MIN_LAZY_BYTES);
        let long = long.map(|(position, range)| (position, part(&self.json, range.clone()))).collect();
        Ok(Parts { ranges, names, long })
    }
}

impl Object for Container {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.is_array() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Variables) -> Option<Variables> {
        let Parts { ranges, names, long } = self.parts();
        let position = if self.is_array() { key.as_usize()? } else { *names.get(key.as_str()?)? };
        long.get(&position).cloned().or_else(|| Some(part(&self.json, ranges.get(position)?.clone())))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.parts() {
            Parts { ranges, .. } if self.is_array() => Enumerator::Seq(ranges.len()),
            Parts { names, .. } => Enumerator::Values(names.keys().map(|name| name.as_str().into()).collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::template::render;

    #[test]
    fn a_template_cannot_tell_text_from_a_tree() {
        let rows: Vec<_> = (0..200).map(|id| json!({ "z": id, "名": format!("\"{id}\""), "tags": [id % 3] })).collect();
        let document = json!({ "rows": rows, "inner": { "rows": rows, "a": null }, "text": "x".repeat(2000) });
        let expressions = "inner | inner.rows[-1] | rows[3:5] | rows|length | rows|map(attribute='z')|sum | inner|list | \
            rows == inner.rows | 'a' in inner | rows|selectattr('z', 'gt', 197)|list | (rows + rows)|length | text | \
            inner|tojson | inner.b is defined | rows[200] is defined | rows|last | inner|items|first | rows is sequence";
        for expression in expressions.split(" | ") {
            let template = json!(format!("{{{{ {expression} }}}}"));
            let expected = render(&template, &data(&document)).unwrap();
            assert_eq!(render(&template, &lazy(&document.clone().into())).unwrap(), expected, "{expression}");
        }
    }
}
