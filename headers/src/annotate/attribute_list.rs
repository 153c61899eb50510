//! The facts in a comment that lists a descriptor's attributes.
//!
//! An entry starts with an attribute's name. Its tags and count follow in brackets, or further
//! down in a bullet that starts with a tag.

use crate::{
    ir::{Access, Count},
    profile::DescriptorRules,
};

/// What one entry states.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Stated {
    pub tags: Vec<String>,
    pub of: Option<String>,
    pub count: Option<Count>,
    pub access: Access,
}

/// The entries of `comment`, which is without its marks, each with the attribute's name.
pub(super) fn entries<'a>(comment: &'a str, rules: &DescriptorRules) -> Vec<(&'a str, Stated)> {
    let lines: Vec<_> = comment.lines().collect();
    let head = |line: &'a str| {
        let line = line.trim().trim_start_matches("- ");
        let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
        let is_head = words(name).eq([name]) && (rest.is_empty() || rest.starts_with('('));
        (is_head && rules.attributes.stem(name).is_some()).then_some((name, rest))
    };
    let indent = |line: &str| line.len() - line.trim_start().len();
    let entry = |at: usize| {
        let (name, rest) = head(lines[at])?;
        // Bare names in a row share the text below the last one.
        let shares =
            |line: &&&'a str| rest.is_empty() && head(line).is_some_and(|h| h.1.is_empty());
        let below = lines[at + 1..].iter().skip_while(shares);
        let below = below.take_while(|line| indent(line) > indent(lines[at]));
        let body: Vec<_> = below.map(|line| line.trim()).collect();
        Some((name, read(rest, &body, rules)))
    };
    (0..lines.len()).filter_map(entry).collect()
}

fn read(rest: &str, body: &[&str], rules: &DescriptorRules) -> Stated {
    let text = format!("{rest} {}", body.join(" "));
    let is_tag = |word: &&str| rules.tags.stem(word).is_some();
    let bracket = text.strip_prefix('(').and_then(|t| t.split(')').next());
    let bullets = text.split(" - ").skip(1);
    let mut places = bracket.into_iter().chain(bullets);
    let form = places.find(|place| words(place).next().is_some_and(|word| is_tag(&word)));
    // A bracket is whole, and may hold a minus sign. A bullet may go on with other sentences.
    let form = form.map_or("", |form| form.split(". ").next().unwrap_or(form));
    let is_read_only =
        ["Read-only attribute", "Get-only attribute"].map(|mark| text.contains(mark));
    let mut kinds = words(&text).filter(|word| rules.kinds.stem(word).is_some() && !is_tag(word));
    Stated {
        tags: words(form).filter(is_tag).map(str::to_owned).collect(),
        of: kinds.next().map(str::to_owned),
        count: count(form),
        access: match is_read_only.contains(&true) {
            true => Access::Get,
            false => Access::Both,
        },
    }
}

/// Nothing for one element, which is also what a form without a count means.
fn count(form: &str) -> Option<Count> {
    let words: Vec<_> = words(form).collect();
    if !words.contains(&"elements") && !words.contains(&"most") {
        return None;
    }
    let number = |word: &str| word.parse().ok().or((word == "one").then_some(1));
    let before = words
        .iter()
        .take_while(|word| !["elements", "most"].contains(word));
    let mut bounds = before.filter_map(|word| number(word));
    Some(Count {
        least: bounds.next().unwrap_or(0),
        most: bounds.next(),
        since: None,
    })
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stated(comment: &str) -> Vec<String> {
        let rules = "handle = 'h'\nkinds = 'KIND_*'\nattributes = 'AT_*'\ntags = 'IS_*'";
        let found = entries(comment, &toml::from_str(rules).unwrap()).into_iter();
        let show = |(name, each): (&str, Stated)| {
            let count = each.count.map(|count| (count.least, count.most));
            let (tags, of) = (each.tags.join("|"), each.of.unwrap_or_default());
            format!("{name} {tags} {of} {count:?} {:?}", each.access)
        };
        found.map(show).collect()
    }

    #[test]
    fn brackets_give_tags_and_counts() {
        let comment = "\
 - AT_DEPTH (IS_FLOAT or IS_DOUBLE, 1 element)
     Compare IS_INT. Read-only attribute.

 - AT_FISH (IS_OBJECT, 1 to 8 elements of
     KIND_FISH)
 - AT_BANKS (IS_INT, at most MAX_BANKS - 2)
 - AT_AGE (17)
Afterwards:
     - IS_INT; one element.";
        let expected = [
            "AT_DEPTH IS_FLOAT|IS_DOUBLE  None Get",
            "AT_FISH IS_OBJECT KIND_FISH Some((1, Some(8))) Both",
            "AT_BANKS IS_INT  Some((0, None)) Both",
            "AT_AGE   None Both",
        ];
        assert_eq!(stated(comment), expected);
    }

    #[test]
    fn bullets_give_them_to_every_name_above() {
        let comment = "\
  AT_INLET
  AT_OUTLET
    Where the water goes, unlike
    AT_DEPTH.
    - IS_OBJECT; one or more elements of type KIND_PIPE.
    - Optional.";
        let facts = "IS_OBJECT KIND_PIPE Some((1, None)) Both";
        let expected = ["AT_INLET", "AT_OUTLET"].map(|name| format!("{name} {facts}"));
        assert_eq!(stated(comment), expected);
    }
}
