//! Reads `recipes.txt`.

use dnnbind::{Error, Result};

use crate::{Described, Setter};

pub struct Recipe(Vec<(&'static str, &'static str)>);

pub fn all<T: Described>() -> impl Iterator<Item = Recipe> {
    include_str!("recipes.txt").lines().filter_map(|line| {
        let mut words = line.split(' ');
        let is_ours = words.next() == Some(T::NAME);
        is_ours.then(|| Recipe(words.map(|word| word.split_once('=').unwrap()).collect()))
    })
}

impl Recipe {
    /// The setters to call, with their values. Of an attribute's forms it takes the `nth` or last.
    pub fn steps<T: Described>(&self, nth: usize) -> Vec<(&'static Setter<T>, &'static str)> {
        let position = |name: &str| self.0.iter().position(|(listed, _)| *listed == name);
        let attributes = T::SETTERS.chunk_by(|a, b| a.attribute == b.attribute);
        let mut steps: Vec<_> = attributes
            .map(|forms| {
                let at = position(forms[0].method);
                let value = at.or(position("*")).map_or("1", |at| self.0[at].1);
                (at, &forms[nth.min(forms.len() - 1)], value)
            })
            .collect();
        let listed = steps.iter().filter(|step| step.0.is_some()).count();
        let expected = self.0.len() - usize::from(position("*").is_some());
        assert_eq!(
            listed,
            expected,
            "a recipe of {} has an unknown name",
            T::NAME
        );
        steps.sort_by_key(|step| step.0.unwrap_or(usize::MAX));
        let steps = steps.into_iter().map(|(_, setter, value)| (setter, value));
        steps.filter(|(_, value)| *value != "-").collect()
    }
}

/// A builder with those of the steps applied that the library is new enough for.
pub fn apply<T: Described>(
    steps: &[(&Setter<T>, &str)],
) -> Result<(T::Builder, Vec<Option<String>>)> {
    let (mut builder, mut given) = (T::start()?, Vec::new());
    for (setter, value) in steps {
        // A failed setter consumes the builder, so a spare one is asked first.
        if let Err(Error::NeedsVersion { .. }) = (setter.set)(T::start()?, value) {
            given.push(None);
            continue;
        }
        let (next, shown) = (setter.set)(builder, value)?;
        builder = next;
        given.push(Some(shown));
    }
    Ok((builder, given))
}

/// A descriptor by its kind's first recipe.
pub fn first<T: Described>() -> Result<T> {
    let recipe = all::<T>().next().expect(T::NAME);
    T::finish(apply(&recipe.steps::<T>(0))?.0)
}
