//! Lets a statement call the table by its file's name, as models often do.

use super::{
    query::MAX_SQL_BYTES,
    rewrite::{TOKEN, is_one_of},
};

/// Puts `data` where `FROM` or `JOIN` names the file at `path`. Another file's name stays, and so stays an error.
pub fn with_table_name(sql: &str, path: &str) -> String {
    // This runs in the server, and the query will be refused anyway.
    if sql.len() > MAX_SQL_BYTES {
        return sql.into();
    }
    let tokens: Vec<_> = TOKEN.find_iter(sql).collect();
    let name = path.rsplit('/').next().unwrap_or(path);
    // `WITH` may give the name without its extension another meaning.
    let has_with = tokens.iter().any(|token| is_one_of(token.as_str(), &["with"]));
    let stem = name.rsplit_once('.').map(|(stem, _)| stem).filter(|_| !has_with);
    let spellings = [path, name].into_iter().chain(stem).filter(|name| !name.is_empty()).flat_map(|name| {
        [("", ""), ("\"", "\""), ("'", "'"), ("`", "`"), ("[", "]")].map(|(open, close)| format!("{open}{name}{close}"))
    });
    let spellings: Vec<_> = spellings.collect();

    let (mut written, mut copied) = (String::new(), 0);
    for (at, pair) in tokens.windows(2).enumerate() {
        let is_comparison = tokens[..at].last().is_some_and(|before| is_one_of(before.as_str(), &["distinct"]));
        let start = pair[1].start();
        if is_one_of(pair[0].as_str(), &["from", "join"])
            && !is_comparison
            && start >= copied
            && let Some(spelling) = spellings.iter().find(|spelling| begins_with_name(&sql[start..], spelling))
        {
            written.extend([&sql[copied..start], " data"]);
            copied = start + spelling.len();
        }
    }
    written + &sql[copied..]
}

fn begins_with_name(text: &str, name: &str) -> bool {
    text.split_at_checked(name.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(name)
            && rest.chars().next().is_none_or(|it| it.is_whitespace() || ",;)".contains(it))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_files_own_name_becomes_the_table() {
        for name in ["五月.csv", "in/五月.CSV", "\"五月.csv\"", "'五月.csv'", "[五月]", "五月"] {
            let sql = format!("SELECT * FROM {name} a JOIN {name};");
            assert_eq!(with_table_name(&sql, "in/五月.csv"), "SELECT * FROM  data a JOIN  data;");
        }
        for sql in [
            "SELECT * FROM june.csv, may.xlsx JOIN mayor",
            "SELECT 'from may.csv ' FROM data WHERE file IS DISTINCT FROM 'may.csv'",
            "WITH may AS (SELECT * FROM data WHERE month = 5) SELECT * FROM may",
        ] {
            assert_eq!(with_table_name(sql, "may.csv"), sql);
        }
    }
}
