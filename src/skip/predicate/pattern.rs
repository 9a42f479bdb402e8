//! Matches strings against `LIKE` and `ILIKE` patterns.

use memchr::memmem::Finder;

use crate::base::kernel::{Kernels, Probe, dispatch};
use crate::base::types::{Bitmap, Views};

/// One part of a pattern.
#[derive(Debug, Clone)]
pub(super) enum Token<T> {
    Literal(T),
    /// `_`
    One,
    /// `%`
    Any,
}

impl<T> Token<T> {
    pub(super) fn map<U>(self, change: impl FnOnce(T) -> U) -> Token<U> {
        match self {
            Self::Literal(literal) => Token::Literal(change(literal)),
            Self::One => Token::One,
            Self::Any => Token::Any,
        }
    }
}

/// Splits `pattern` into tokens, the first of which is a literal that may be empty. A backslash
/// escapes `%`, `_` and itself, and otherwise stands for itself.
pub(super) fn tokens_of(pattern: &str) -> Vec<Token<String>> {
    let mut tokens = vec![Token::Literal(String::new())];
    let mut characters = pattern.chars().peekable();
    while let Some(mut character) = characters.next() {
        match character {
            '%' if matches!(tokens.last(), Some(Token::Any)) => {}
            '%' => tokens.push(Token::Any),
            '_' => tokens.push(Token::One),
            _ => {
                if character == '\\' {
                    let escaped = characters.next_if(|next| matches!(next, '%' | '_' | '\\'));
                    character = escaped.unwrap_or(character);
                }
                match tokens.last_mut() {
                    Some(Token::Literal(text)) => text.push(character),
                    _ => tokens.push(Token::Literal(character.into())),
                }
            }
        }
    }
    tokens
}

/// The letter case in which a pattern matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Case {
    Exact,
    Any,
}

/// Lowers each character to exactly one character, so that `_` counts the same in both.
fn lowered(string: &[u8], is_text: bool) -> Vec<u8> {
    if !is_text || string.is_ascii() {
        return string.to_ascii_lowercase();
    }
    let lower = |character: char| match character {
        // The capital sigma has two lower cases.
        'ς' => 'σ',
        _ => character.to_lowercase().next().unwrap_or(character),
    };
    String::from_iter(String::from_utf8_lossy(string).chars().map(lower)).into_bytes()
}

/// The part of a pattern between two `%`.
type Segment = Vec<LiteralRun>;

/// A literal, followed by `wildcards` occurrences of `_`.
#[derive(Debug)]
struct LiteralRun {
    literal: Finder<'static>,
    wildcards: usize,
}

/// A compiled `LIKE` or `NOT LIKE` pattern.
#[derive(Debug)]
pub(super) struct Pattern {
    /// The first segment is anchored at the start of the string, and the last at the end.
    segments: Vec<Segment>,
    /// Whether `_` matches a UTF-8 character, and not a byte.
    is_text: bool,
    case: Case,
    negated: bool,
}

impl Pattern {
    pub(super) fn new(
        tokens: Vec<Token<Vec<u8>>>,
        case: Case,
        is_text: bool,
        negated: bool,
    ) -> Self {
        let piece =
            |bytes: &[u8]| LiteralRun { literal: Finder::new(bytes).into_owned(), wildcards: 0 };
        let mut segments = Vec::new();
        let mut segment = vec![piece(&[])];
        // `%_` means the same as `_%`, so a new segment starts only at the next literal. Each
        // segment after a `%` can then be found by searching for its first literal.
        let mut has_gap = false;
        for token in tokens {
            match token {
                Token::Any => has_gap = true,
                Token::One => segment.last_mut().into_iter().for_each(|last| last.wildcards += 1),
                Token::Literal(bytes) if bytes.is_empty() => {}
                Token::Literal(bytes) => {
                    if std::mem::take(&mut has_gap) {
                        segments.push(std::mem::take(&mut segment));
                    }
                    segment.push(match case {
                        Case::Exact => piece(&bytes),
                        Case::Any => piece(&lowered(&bytes, is_text)),
                    });
                }
            }
        }
        segments.push(segment);
        segments.extend(has_gap.then(Vec::new));
        Self { segments, is_text, case, negated }
    }

    pub(super) fn passes(&self, string: &[u8]) -> bool {
        let matched = match self.case {
            Case::Exact => self.matches(string),
            Case::Any => self.matches(&lowered(string, self.is_text)),
        };
        matched.is_some() != self.negated
    }

    /// Marks the `strings` that pass. A vectorized search for a few bytes of the longest
    /// unanchored literal rules out most strings, and only the rest are matched in full.
    pub(super) fn evaluate_views(&self, strings: &Views) -> Bitmap {
        if self.case == Case::Any {
            return (0..strings.len()).map(|index| self.passes(&strings[index])).collect();
        }
        let middle = self.segments.get(1..self.segments.len() - 1).unwrap_or_default();
        let literals = middle.iter().flatten().map(|piece| &piece.literal);
        let longest = literals.max_by_key(|literal| literal.needle().len());
        let probe = longest.and_then(|literal| Probe::of(literal.needle()));
        let candidates = match probe {
            Some(probe) => having(strings, probe),
            None => Bitmap::filled(true, strings.len()),
        };
        let matching = match longest.filter(|_| self.is_one_literal()) {
            Some(_) if probe.is_some_and(Probe::is_exact) => candidates,
            Some(literal) => candidates.retain(|index| literal.find(&strings[index]).is_some()),
            None => candidates.retain(|index| self.matches(&strings[index]).is_some()),
        };
        if self.negated { !matching } else { matching }
    }

    /// Returns `true` if the pattern has the form `%literal%`.
    fn is_one_literal(&self) -> bool {
        let is_empty =
            |piece: &LiteralRun| piece.literal.needle().is_empty() && piece.wildcards == 0;
        let [first, middle, last] = &self.segments[..] else { return false };
        first.iter().chain(last).all(is_empty)
            && matches!(&middle[..], [only] if only.wildcards == 0)
    }

    fn matches(&self, string: &[u8]) -> Option<()> {
        let (first, others) = self.segments.split_first()?;
        let mut rest = self.strip_start(first, string)?;
        let Some((last, middle)) = others.split_last() else {
            return rest.is_empty().then_some(());
        };
        rest = self.strip_end(last, rest)?;
        // Matching each segment as early as possible leaves the most room for the later ones.
        for segment in middle {
            rest = loop {
                let found = segment.first()?.literal.find(rest)?;
                match self.strip_start(segment, &rest[found..]) {
                    Some(after) => break after,
                    None => rest = &rest[found + 1..],
                }
            };
        }
        Some(())
    }

    fn strip_start<'a>(&self, segment: &[LiteralRun], mut rest: &'a [u8]) -> Option<&'a [u8]> {
        for piece in segment {
            rest = rest.strip_prefix(piece.literal.needle())?;
            for _ in 0..piece.wildcards {
                let (_, after) = rest.split_first()?;
                let next = after.iter().position(|&byte| self.starts_character(byte));
                rest = &after[next.unwrap_or(after.len())..];
            }
        }
        Some(rest)
    }

    fn strip_end<'a>(&self, segment: &[LiteralRun], mut rest: &'a [u8]) -> Option<&'a [u8]> {
        for piece in segment.iter().rev() {
            for _ in 0..piece.wildcards {
                rest = &rest[..rest.iter().rposition(|&byte| self.starts_character(byte))?];
            }
            rest = rest.strip_suffix(piece.literal.needle())?;
        }
        Some(rest)
    }

    fn starts_character(&self, byte: u8) -> bool {
        // UTF-8 continuation bytes have the form 0b10xx_xxxx.
        !self.is_text || byte & 0xc0 != 0x80
    }
}

/// Marks the `strings` in which `probe` finds its bytes.
fn having(strings: &Views, probe: Probe) -> Bitmap {
    let tails = strings.tails();
    let mut words = vec![0; strings.len().div_ceil(64)];
    dispatch!(k => for (index, (out, views)) in words.iter_mut().zip(strings.views.chunks(64)).enumerate() {
        let mut word = 0;
        for (bit, &view) in views.iter().enumerate() {
            word |= u64::from(k.has_probe(tails.of(index * 64 + bit, view), view.len(), probe)) << bit;
        }
        *out = word;
    });
    Bitmap::from_words(words, strings.len())
}

#[cfg(test)]
mod tests {
    use super::{Case, Pattern, tokens_of};
    use crate::base::types::Views;

    /// The reference implementation, which tries every length for each `%`.
    fn is_like(string: &[char], pattern: &[char]) -> bool {
        match (pattern, string) {
            ([], _) => string.is_empty(),
            (['%', rest @ ..], _) => (0..=string.len()).any(|at| is_like(&string[at..], rest)),
            (['\\', wanted @ ('%' | '_' | '\\'), rest @ ..], [first, others @ ..]) => {
                wanted == first && is_like(others, rest)
            }
            ([wanted, rest @ ..], [first, others @ ..]) => {
                (*wanted == '_' || wanted == first) && is_like(others, rest)
            }
            (_, []) => false,
        }
    }

    #[test]
    fn any_case_goes_character_by_character() {
        let passes = |string: &str, pattern, is_text| {
            let tokens = tokens_of(pattern).into_iter().map(|token| token.map(String::into_bytes));
            Pattern::new(tokens.collect(), Case::Any, is_text, false).passes(string.as_bytes())
        };
        for (string, pattern) in [("ZOË", "%oë"), ("ΟΔΟΣ", "οδος"), ("İx", "_X"), ("a_", "A\\_")]
        {
            assert!(passes(string, pattern, true), "{string}");
        }
        assert!(!passes("ß", "SS", true) && !passes("e", "É", true));
        assert!(passes("Zë", "zë", false) && !passes("Ë", "ë", false));
    }

    #[test]
    fn it_agrees_with_the_definition() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = |letters: &[char], most| -> Vec<char> {
            (0..rng.usize(..most)).map(|_| letters[rng.usize(..letters.len())]).collect()
        };
        let strings =
            Vec::from_iter((0..400).map(|_| text(&['a', 'a', 'b', 'é', '💡', '%', '\\'], 20)));
        let in_order = Views::copy_of(strings.iter().map(String::from_iter)).unwrap();
        let backwards = in_order.with_views(in_order.views.iter().rev().copied().collect());
        for case in 0..400 {
            let pattern = text(&['a', 'b', 'é', '%', '%', '%', '_', '\\'], 8);
            let tokens = tokens_of(&String::from_iter(&pattern));
            let tokens = tokens.into_iter().map(|token| token.map(String::into_bytes));
            let negated = case % 2 == 1;
            let compiled = Pattern::new(tokens.collect(), Case::Exact, true, negated);
            let expected = strings.iter().map(|string| is_like(string, &pattern) != negated);
            assert_eq!(
                compiled.evaluate_views(&in_order),
                expected.clone().collect(),
                "{pattern:?}"
            );
            assert_eq!(
                compiled.evaluate_views(&backwards),
                expected.rev().collect(),
                "{pattern:?}"
            );
        }
    }
}
