//! Fits the profile's `loading` and `safety` tables to one release.

use std::collections::HashSet;

use wildmatch::WildMatch;

use crate::ir::Info;

/// Turns patterns into the names that this release declares, and drops what it lacks.
pub(super) fn fit(info: &mut Info, names: &HashSet<String>) {
    let expand = |patterns: &mut Vec<String>| {
        let wanted: Vec<_> = patterns.iter().map(|text| WildMatch::new(text)).collect();
        let is_wanted = |name: &&String| wanted.iter().any(|pattern| pattern.matches(name));
        *patterns = names.iter().filter(is_wanted).cloned().collect();
        patterns.sort();
    };
    let major = info.major().to_owned();
    let is_of_this_major = |release: &str| release.split('.').next() == Some(&major);

    let loading = &mut info.loading;
    loading.version.take_if(|v| !names.contains(&v.function));
    loading
        .required_siblings
        .retain(|sibling| is_of_this_major(&sibling.since));
    expand(&mut loading.self_checks);
    // Without the list, a check could be the very call that aborts.
    if loading.required_siblings.is_empty() {
        loading.self_checks.clear();
        loading.companions.clear();
    }
    for companion in &mut loading.companions {
        expand(&mut companion.needed_by);
    }
    let places = &mut loading.places;
    let folders = [&mut places.pip, &mut places.linux, &mut places.windows];
    for text in (folders.into_iter().flatten()).chain(places.install.values_mut()) {
        *text = text.replace("{major}", &major);
    }

    let safety = &mut info.safety;
    expand(&mut safety.vetted);
    expand(&mut safety.sentinels);
    for hazard in &mut safety.hazards {
        expand(&mut hazard.functions);
    }
    safety.hazards.retain(|each| !each.functions.is_empty());
}
