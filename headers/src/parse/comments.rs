//! Finds a declaration's comment by its position in the source.
//!
//! libclang's own attachment differs between versions, and can give an enumerator its neighbour's.

use std::{collections::HashMap, fs, ops::Range, path::PathBuf};

use super::unit::Place;

#[derive(Default)]
pub(super) struct Comments(HashMap<PathBuf, Scanned>);

impl Comments {
    /// The documentation comment above the declaration at `place`, or behind it on its line.
    pub fn of_declaration(&mut self, place: &Place) -> String {
        self.file(place).of_declaration(place.offset)
    }

    /// The comment of the enumerator at `place`, whose neighbours start at the ends of `between`.
    pub fn of_member(&mut self, place: &Place, between: Range<usize>) -> String {
        let file = self.file(place);
        let behind = file.within(place.offset..between.end).find(is_trailing);
        let above = file.within(between.start..place.offset).rfind(is_leading);
        text(behind.or(above))
    }

    fn file(&mut self, place: &Place) -> &Scanned {
        // A file that cannot be read is one of ours, which libclang was given from memory.
        let scan = || Scanned::new(fs::read(&place.path).unwrap_or_default());
        self.0.entry(place.path.clone()).or_insert_with(scan)
    }
}

struct Scanned {
    source: Vec<u8>,
    comments: Vec<Range<usize>>,
    /// Where declarations end, so that a comment is not given to the one after next.
    boundaries: Vec<usize>,
}

impl Scanned {
    fn new(source: Vec<u8>) -> Self {
        let (mut comments, mut boundaries) = (Vec::new(), Vec::new());
        let past = |from: usize, end: &[u8]| {
            let found = source[from..].windows(end.len()).position(|w| w == end);
            found.map_or(source.len(), |at| from + at + end.len())
        };
        let mut at = 0;
        while at < source.len() {
            let start = at;
            at += 1;
            match &source[start..] {
                [b'/', second @ (b'*' | b'/'), ..] => {
                    at = past(start + 2, if *second == b'*' { b"*/" } else { b"\n" });
                    comments.push(start..at);
                }
                [quote @ (b'"' | b'\''), ..] => {
                    while at < source.len() && ![*quote, b'\n'].contains(&source[at]) {
                        at += if source[at] == b'\\' { 2 } else { 1 };
                    }
                    at += 1;
                }
                [b';' | b'{' | b'}', ..] => boundaries.push(start),
                [b'#', rest @ ..] if rest.trim_ascii_start().starts_with(b"define") => {
                    boundaries.push(past(start, b"\n") - 1);
                }
                _ => {}
            }
        }
        boundaries.sort_unstable();
        Self {
            source,
            comments,
            boundaries,
        }
    }

    fn of_declaration(&self, offset: usize) -> String {
        let rest = self.source.get(offset..).unwrap_or_default();
        let line_end = offset + rest.iter().take_while(|byte| **byte != b'\n').count();
        let earlier = self.boundaries.partition_point(|at| *at < offset);
        let start = self.boundaries[..earlier].last().copied().unwrap_or(0);
        let opens_body = rest[..line_end - offset].contains(&b'{');
        let behind = self.within(offset..line_end).find(is_trailing);
        let above = self.within(start..offset).rfind(is_leading);
        text(behind.filter(|_| !opens_body).or(above))
    }

    /// The comments that start in `range`.
    fn within(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = &[u8]> {
        let position = |offset| self.comments.partition_point(|c| c.start < offset);
        let found = self
            .comments
            .get(position(range.start)..position(range.end));
        let found = found.unwrap_or_default().iter();
        found.map(|comment| &self.source[comment.clone()])
    }
}

fn is_documentation(comment: &[u8]) -> bool {
    matches!(
        comment,
        [b'/', b'*', b'*' | b'!', ..] | [b'/', b'/', b'/' | b'!', ..]
    )
}

fn is_trailing(comment: &&[u8]) -> bool {
    is_documentation(comment) && comment.get(3) == Some(&b'<')
}

fn is_leading(comment: &&[u8]) -> bool {
    is_documentation(comment) && !is_trailing(comment)
}

fn text(comment: Option<&[u8]>) -> String {
    String::from_utf8_lossy(comment.unwrap_or_default()).into_owned()
}
