//! Connection fields, such as URLs and keys, which may read the environment or a file.

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// `${file:PATH}` stands for what that file holds.
pub(super) const FILE_PREFIX: &str = "file:";
/// What an unset variable stands for while a config is only checked: at the start of a field, and within one.
const STAND_INS: [&str; 2] = ["http://unset.invalid", "0"];

/// A connection field, in which loading the config fills in each `${NAME}`. `Debug` hides it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Expanded {
    whole: SecretString,
    pieces: Vec<Piece>,
    is_unset: bool,
}

impl PartialEq for Expanded {
    fn eq(&self, other: &Self) -> bool {
        self.pieces().eq(other.pieces())
    }
}

#[derive(Clone, Debug)]
struct Piece {
    /// The variable it came from, or `None` if it was written in the file.
    variable: Option<String>,
    text: SecretString,
}

impl Expanded {
    /// Text in which `${` means nothing.
    pub fn literal(text: &str) -> Self {
        Self { whole: text.into(), pieces: vec![Piece { variable: None, text: text.into() }], is_unset: false }
    }

    /// Returns the names of the variables that are not set.
    pub(super) fn fill_in(&mut self, variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let (mut unset, mut has_begun) = (Vec::new(), false);
        for piece in &mut self.pieces {
            if let Some(name) = &piece.variable {
                let value = variable(name);
                unset.extend(value.is_none().then(|| name.clone()));
                piece.text = value.unwrap_or_else(|| STAND_INS[usize::from(has_begun)].into()).into();
            }
            has_begun |= !piece.text.expose_secret().is_empty();
        }
        (self.whole, self.is_unset) = (joined(&self.pieces), !unset.is_empty());
        unset
    }

    /// Whether the config's own text has a template's tags.
    pub fn is_template(&self) -> bool {
        self.pieces().any(|(variable, text)| variable.is_none() && (text.contains("{{") || text.contains("{%")))
    }

    /// Whether part of it is only a stand-in, as it can be in `dalsegno check`.
    pub fn is_unset(&self) -> bool {
        self.is_unset
    }

    pub fn expose(&self) -> &str {
        self.whole.expose_secret()
    }

    /// The text in order, each piece with the name of the variable that it came from, if any.
    pub fn pieces(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        self.pieces.iter().map(|piece| (piece.variable.as_deref(), piece.text.expose_secret()))
    }
}

impl TryFrom<String> for Expanded {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), source.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            let (name, after) = after.split_once('}').ok_or("a `${` has no closing `}`")?;
            pieces.push(Piece { variable: None, text: before.into() });
            pieces.push(Piece { variable: Some(name.to_owned()), text: SecretString::default() });
            rest = after;
        }
        pieces.push(Piece { variable: None, text: rest.into() });
        Ok(Self { whole: joined(&pieces), pieces, is_unset: false })
    }
}

fn joined(pieces: &[Piece]) -> SecretString {
    pieces.iter().map(|piece| piece.text.expose_secret()).collect::<String>().into()
}
