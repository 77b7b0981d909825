//! Telling what a person wrote from what a program printed.

/// Words of English sentences, which no logger's prefix has.
#[rustfmt::skip]
const COMMON_WORDS: [&str; 48] = [
    "i", "i'm", "i've", "we", "we're", "my", "our", "you", "your", "it", "it's", "this", "that",
    "there", "the", "an", "any", "no", "not", "never", "is", "are", "was", "were", "has", "have",
    "had", "do", "does", "did", "don't", "didn't", "and", "but", "or", "if", "when", "with", "for",
    "about", "like", "see", "saw", "seen", "says", "shows", "get", "grep",
];

/// Whether `text` has the words or the marks of a sentence.
pub(crate) fn is_prose(text: &str) -> bool {
    let is_common = |word: &str| {
        let word = word.trim_matches([',', '.', '?', '!', '*', '(', ')']);
        COMMON_WORDS.iter().any(|common| common.eq_ignore_ascii_case(word))
    };
    text.contains(|c: char| c == '`' || c.is_alphabetic() && !c.is_ascii())
        || text.split(' ').any(is_common)
}

/// What was typed, if `line` is a shell's prompt: `$ ls`, `me@node1:~$ ls` or `[root@node1 ~]# ls`.
pub(crate) fn typed_command(line: &str) -> Option<&str> {
    let (prompt, command) = line.split_once("$ ").or_else(|| line.split_once("# "))?;
    let is_bare = prompt.trim().is_empty() && line.trim_start().starts_with('$');
    (is_bare || prompt.contains('@') && prompt.split(' ').count() <= 3).then_some(command)
}
