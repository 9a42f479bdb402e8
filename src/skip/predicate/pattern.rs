//! `LIKE` patterns, held against strings.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::base::types::{Bitmap, Bytes, View, Views};

/// How far past a string one search goes on, to spare the strings after it their own.
const LOOK_AHEAD: usize = 4 << 10;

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

/// What lies between two `%`: literals, each followed by some `_`.
type Segment = Vec<LiteralRun>;

#[derive(Debug)]
struct LiteralRun {
    literal: Finder<'static>,
    blanks: usize,
}

#[derive(Debug)]
pub(super) struct Pattern {
    /// The first is tied to the string's start, and the last to its end.
    segments: Vec<Segment>,
    /// Whether `_` is a character, and not a byte.
    is_text: bool,
    negated: bool,
}

impl Pattern {
    pub(super) fn new(tokens: Vec<Token<Vec<u8>>>, is_text: bool, negated: bool) -> Self {
        let piece =
            |bytes: &[u8]| LiteralRun { literal: Finder::new(bytes).into_owned(), blanks: 0 };
        let mut segments = Vec::new();
        let mut segment = vec![piece(&[])];
        // `%_` means the same as `_%`, so a segment can wait to start until it has a literal.
        let mut has_gap = false;
        for token in tokens {
            match token {
                Token::Any => has_gap = true,
                Token::One => segment.last_mut().into_iter().for_each(|last| last.blanks += 1),
                Token::Literal(bytes) if bytes.is_empty() => {}
                Token::Literal(bytes) => {
                    if std::mem::take(&mut has_gap) {
                        segments.push(std::mem::take(&mut segment));
                    }
                    segment.push(piece(&bytes));
                }
            }
        }
        segments.push(segment);
        segments.extend(has_gap.then(Vec::new));
        Self { segments, is_text, negated }
    }

    pub(super) fn passes(&self, string: &[u8]) -> bool {
        self.matches(string).is_some() != self.negated
    }

    /// Which of `strings` pass. They mostly lie in order in their page, so one search for the
    /// longest literal in the middle rules out many of them at a time.
    pub(super) fn evaluate_views(&self, strings: &Views) -> Bitmap {
        let middle = self.segments.get(1..self.segments.len() - 1).unwrap_or_default();
        let literals = middle.iter().flatten().map(|piece| &piece.literal);
        let clue = literals.max_by_key(|literal| literal.needle().len());
        let mut search = clue.map(|clue| Search { clue, buffer: 0, clear: 0..0, has_hit: false });
        let matching = Bitmap::filled(true, strings.len()).retain(|index| {
            let view = strings.views[index];
            search.as_mut().is_none_or(|search| search.may_hold(view, &strings.buffers))
                && self.matches(&strings[index]).is_some()
        });
        if self.negated { !matching } else { matching }
    }

    fn matches(&self, string: &[u8]) -> Option<()> {
        let (first, others) = self.segments.split_first()?;
        let mut rest = self.strip_start(first, string)?;
        let Some((last, middle)) = others.split_last() else {
            return rest.is_empty().then_some(());
        };
        rest = self.strip_end(last, rest)?;
        // The earliest place for each segment leaves the most for those after it.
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
            for _ in 0..piece.blanks {
                let (_, after) = rest.split_first()?;
                let next = after.iter().position(|&byte| self.starts_character(byte));
                rest = &after[next.unwrap_or(after.len())..];
            }
        }
        Some(rest)
    }

    fn strip_end<'a>(&self, segment: &[LiteralRun], mut rest: &'a [u8]) -> Option<&'a [u8]> {
        for piece in segment.iter().rev() {
            for _ in 0..piece.blanks {
                rest = &rest[..rest.iter().rposition(|&byte| self.starts_character(byte))?];
            }
            rest = rest.strip_suffix(piece.literal.needle())?;
        }
        Some(rest)
    }

    fn starts_character(&self, byte: u8) -> bool {
        !self.is_text || byte & 0xc0 != 0x80
    }
}

/// What the last search of a buffer found.
struct Search<'a> {
    clue: &'a Finder<'static>,
    buffer: usize,
    /// Bytes that do not hold the whole clue.
    clear: Range<usize>,
    /// Whether one more byte would complete it.
    has_hit: bool,
}

impl Search<'_> {
    fn may_hold(&mut self, view: View, buffers: &[Bytes]) -> bool {
        let clue_len = self.clue.needle().len();
        if view.len() <= View::INLINE {
            return view.len() >= clue_len;
        }
        let start = view.offset();
        let end = start + view.len();
        let is_known = view.buffer() == self.buffer
            && self.clear.start <= start
            && (end <= self.clear.end || self.has_hit && start + clue_len <= self.clear.end + 1);
        if !is_known {
            let buffer = &buffers[view.buffer()];
            let stop = buffer.len().min(end + LOOK_AHEAD);
            let hit = self.clue.find(&buffer[start..stop]);
            self.buffer = view.buffer();
            self.clear = start..hit.map_or(stop, |hit| start + hit + clue_len - 1);
            self.has_hit = hit.is_some();
        }
        end > self.clear.end
    }
}

#[cfg(test)]
mod tests {
    use super::{Pattern, tokens_of};
    use crate::base::types::Views;

    /// The definition: try every length for each `%`.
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
            let compiled = Pattern::new(tokens.collect(), true, negated);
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
