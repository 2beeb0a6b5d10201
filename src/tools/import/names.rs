//! Names for the tools of an MCP server or an OpenAPI document, which every provider accepts and which stay the same.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

const MAX_NAME_CHARS: usize = 64;

/// `GROUP_NAME` for each of a group's tools, each given with its name and with what tells it from all the others.
pub fn legal_names(group: &str, tools: &[(&str, &str)]) -> Vec<String> {
    let plain: Vec<_> = tools.iter().map(|(name, _)| format!("{group}_{}", in_ascii(name))).collect();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (plain, tool) in plain.iter().zip(tools) {
        by_name.entry(plain).or_default().push(tool);
    }
    let name = |(plain, tool @ (name, identity)): (&String, &(&str, &str))| {
        // A name that needed no change stays as it is, and only those that were changed into it are marked.
        let clashes =
            |other: &&(&str, &str)| *other != tool && (other.0 == *name || plain[group.len() + 1..] != **name);
        if plain.len() > MAX_NAME_CHARS || by_name[plain].iter().any(clashes) {
            marked(plain, identity)
        } else {
            plain.clone()
        }
    };
    plain.iter().zip(tools).map(name).collect()
}

/// Other scripts are written in Latin letters, as Chinese is in pinyin.
fn in_ascii(name: &str) -> String {
    let latin = if name.is_ascii() { name.to_owned() } else { deunicode::deunicode(name).trim().to_lowercase() };
    latin.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Ends in a hash and not a count, so that a name never passes to another tool when the list is reordered.
fn marked(plain: &str, identity: &str) -> String {
    let mark = hex::encode(&Sha256::digest(identity)[..4]);
    format!("{plain:.room$}_{mark}", room = MAX_NAME_CHARS - mark.len() - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_recognisable_and_only_those_that_clash_are_marked() {
        let tools = [("查询订单", "1"), ("repos/get", "2"), ("a.b", "3"), ("a_b", "4"), ("twin", "5"), ("twin", "6")];
        let names = legal_names("x", &tools);
        assert_eq!(names[..4], ["x_cha_xun_ding_dan", "x_repos_get", "x_a_b_4e074085", "x_a_b"]);
        assert!(names[4].starts_with("x_twin_") && names[5].starts_with("x_twin_") && names[4] != names[5]);
    }
}
