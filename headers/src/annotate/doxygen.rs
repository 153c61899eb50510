//! The facts that Doxygen commands state in a comment.

use std::collections::HashMap;

use crate::ir::Direction;

/// The text after each `@name` or `\name`, up to the next command or the end of the line.
fn commands<'a>(comment: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    comment.split(['@', '\\']).skip(1).filter_map(move |text| {
        let rest = text.strip_prefix(name)?;
        let is_whole_word = !rest.starts_with(is_name_char);
        is_whole_word.then(|| rest.lines().next().unwrap_or_default())
    })
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The version in `@since`; none for placeholders such as `9.NEXT`.
pub(super) fn since(comment: &str) -> Option<&str> {
    let words = commands(comment, "since").next()?.split_whitespace();
    let is_number = |part: &str| part.parse::<u32>().is_ok();
    words
        .map(|word| word.trim_end_matches(['.', '*', '/']))
        .find(|word| word.split('.').all(is_number))
}

/// The advice that follows `@deprecated`, if the comment has that command.
pub(super) fn deprecation(comment: &str) -> Option<&str> {
    commands(comment, "deprecated").next()
}

/// The word after "use" in a deprecation's advice.
pub(super) fn replacement(advice: &str) -> Option<&str> {
    let mut words = advice.split(|c| !is_name_char(c)).filter(|w| !w.is_empty());
    words.find(|word| word.eq_ignore_ascii_case("use"))?;
    words.next()
}

/// The directions in `@param[...] name`, by name.
pub(super) fn directions(comment: &str) -> HashMap<&str, Direction> {
    commands(comment, "param").filter_map(direction).collect()
}

fn direction(text: &str) -> Option<(&str, Direction)> {
    let (written, rest) = text.trim_start().strip_prefix('[')?.split_once(']')?;
    let direction = match (written.contains("in"), written.contains("out")) {
        (true, true) => Direction::InOut,
        (true, false) => Direction::In,
        (false, true) => Direction::Out,
        (false, false) => return None,
    };
    let name = rest.trim_start().split(|c| !is_name_char(c)).next()?;
    Some((name, direction))
}

/// A comment's text, without its delimiters and the stars down its side.
pub(super) fn without_marks(comment: &str) -> String {
    let is_block = comment.starts_with("/*");
    let inner = comment
        .strip_suffix("*/")
        .filter(|_| is_block)
        .unwrap_or(comment);
    let lines = inner.lines().enumerate().map(|(at, line)| {
        let line = line.trim();
        let text = match at == 0 || !is_block {
            true => line
                .trim_start_matches(['/', '*', '!'])
                .trim_start_matches('<'),
            false => line.trim_start_matches('*'),
        };
        text.strip_prefix(' ').unwrap_or(text)
    });
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_needs_a_real_version() {
        assert_eq!(since("/**< Wet. @since Pond 4.12.0 */"), Some("4.12.0"));
        assert_eq!(since("/** \\since 2.1.*/"), Some("2.1"));
        assert_eq!(since("/** @since Pond 4.NEXT */"), None);
        assert_eq!(since("/** @sincerely 4 */"), None);
    }

    #[test]
    fn a_deprecation_ends_at_the_next_command() {
        let advice = deprecation("/**< @deprecated Use ::pond_fill. @since 3 */").unwrap();
        assert_eq!(replacement(advice), Some("pond_fill"));
        let advice = deprecation("/** @deprecated @note Use care. */").unwrap();
        assert_eq!(replacement(advice), None);
    }

    #[test]
    fn directions_are_read_in_every_spelling() {
        let found = directions(
            "/** @param[in] a One.\n \\param   [out] b\n @param[in,out] c\n @param[inout] d\n @param e */",
        );
        use Direction::*;
        let expected = [("a", In), ("b", Out), ("c", InOut), ("d", InOut)];
        assert_eq!(found, HashMap::from(expected));
    }
}
