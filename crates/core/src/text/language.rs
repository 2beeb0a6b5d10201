//! The language in which the loop addresses a model. A small one answers in whichever it was last spoken to in.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Also for every language that has no wording of its own.
    English,
    Chinese,
}

impl Language {
    pub fn of(text: &str) -> Self {
        let is_kana = |c: char| ('\u{3040}'..='\u{30ff}').contains(&c);
        // A character says about as much as a word does.
        let words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).count();
        let is_chinese = text.chars().filter(|&c| is_han(c)).count() > words && !text.contains(is_kana);
        if is_chinese { Self::Chinese } else { Self::English }
    }

    pub fn pick<T>(self, english: T, chinese: T) -> T {
        match self {
            Self::English => english,
            Self::Chinese => chinese,
        }
    }
}

pub fn is_han(character: char) -> bool {
    ('\u{4e00}'..='\u{9fff}').contains(&character)
}
