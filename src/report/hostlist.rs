//! Node names, and lists of them.

use std::collections::BTreeMap;

use crate::model::join;

/// Turns snapshots' paths into node names, by dropping the folder and the ending that all share.
#[derive(Debug, Clone, Copy)]
pub struct NodeNames {
    prefix: usize,
    suffix: usize,
}

impl NodeNames {
    /// For what are names already.
    pub const WHOLE: Self = Self { prefix: 0, suffix: 0 };

    /// For these paths, and any of them.
    pub fn of<'a>(paths: impl Iterator<Item = &'a str> + Clone) -> Self {
        let first = paths.clone().next().unwrap_or_default();
        let mut folders = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
        let prefix = folders
            .find(|folder| paths.clone().all(|path| path.starts_with(folder)))
            .map_or(0, str::len);
        let rest = &first[prefix..];
        let mut endings =
            rest.match_indices(['.', '/']).filter(|(at, _)| *at > 0).map(|(at, _)| &rest[at..]);
        let is_shared = |ending: &&str| {
            paths.clone().all(|path| path.len() > prefix + ending.len() && path.ends_with(ending))
        };
        Self { prefix, suffix: endings.find(is_shared).map_or(0, str::len) }
    }

    /// The name in `path`.
    pub fn name<'a>(&self, path: &'a str) -> &'a str {
        path.get(self.prefix..path.len().saturating_sub(self.suffix)).unwrap_or(path)
    }

    /// The names in `paths`, folded as Slurm folds them: `node[003,017-019]`.
    pub fn fold<'a>(&self, paths: impl IntoIterator<Item = &'a String>) -> String {
        let mut families = BTreeMap::<[&str; 2], Vec<&str>>::new();
        for path in paths {
            let name = self.name(path);
            let stem = name
                .split('.')
                .next()
                .unwrap_or(name)
                .trim_end_matches(|c: char| !c.is_ascii_digit());
            let start = stem.trim_end_matches(|c: char| c.is_ascii_digit()).len();
            families.entry([&name[..start], &name[stem.len()..]]).or_default().push(&stem[start..]);
        }
        let family = |([before, after], numbers): ([&str; 2], Vec<&str>)| match numbers[..] {
            [only] => format!("{before}{only}{after}"),
            _ => format!("{before}[{}]{after}", ranges(numbers)),
        };
        join(families.into_iter().map(family), ",")
    }
}

fn ranges(mut numbers: Vec<&str>) -> String {
    numbers.sort_by_key(|number| (number.len(), *number));
    numbers.dedup();
    let follows = |a: &&str, b: &&str| {
        a.parse::<u64>().is_ok_and(|value| format!("{:01$}", u128::from(value) + 1, a.len()) == *b)
    };
    let range = |run: &[&str]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run.concat(),
    };
    join(numbers.chunk_by(follows).map(range), ",")
}

#[test]
fn names_fold_as_slurms_do() {
    let paths = ["003", "017", "018", "019"].map(|number| format!("night/node{number}.tar.gz"));
    let paths = [
        &paths[..],
        &["night/login.tar.gz".into(), "night/n9.tar.gz".into(), "night/n10.tar.gz".into()],
    ]
    .concat();
    assert_eq!(
        NodeNames::of(paths.iter().map(String::as_str)).fold(&paths),
        "login,n[9-10],node[003,017-019]"
    );
}
