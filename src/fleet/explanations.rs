//! What some nodes have in their set-up, and the others do not.

use schemars::JsonSchema;
use serde::Serialize;

use super::node::Node;
use super::usual::{self, Difference, Tally, Usual};
use crate::compare::{Aspect, without_repeats};
use crate::text::{sentence, some_of};

/// For each other node that has a value too, this many of the nodes to explain must have it, and as many others must not.
const LEAST_ODDS: usize = 4;
const MOST_NAMES: usize = 4;

/// Stragglers with one thing in common, or those that nothing sets apart.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Explanation {
    pub hosts: Vec<String>,
    /// What all of them have, and their peers do not. Empty where there is nothing.
    pub shared: Vec<Difference>,
    /// The nodes that have it too, and keep up.
    pub also_on_nodes: usize,
    pub summary: String,
    /// What to try. A shared setting is a lead, and only a change of it is proof.
    pub fix: String,
    #[serde(skip)]
    pub files: Vec<String>,
}

/// A value that sets some nodes apart.
struct Mark<'a> {
    aspect: &'a Aspect,
    value: &'a str,
    holders: Vec<&'a Node>,
    /// The other nodes' values, the commonest first, and how many of them have this one.
    others: Vec<&'a str>,
    also_on_nodes: usize,
}

/// The value that most of `nodes` share comes first. Each node is in one explanation.
pub fn of<'a>(nodes: &[&'a Node], others: &[&'a Node]) -> Vec<Explanation> {
    let usual = Usual::of(others, usual::aspects(&[nodes, others].concat()));
    let (mut left, mut explanations) = (nodes.to_vec(), Vec::new());
    loop {
        let marks: Vec<Mark> = usual.tallies().flat_map(|(aspect, tally)| marks(aspect, tally, &left)).collect();
        let Some(best) = marks.iter().min_by_key(|mark| (usize::MAX - mark.holders.len(), mark.also_on_nodes)) else {
            break;
        };
        let is_held = |mark: &Mark, node: &Node| node.observed.setup.value(mark.aspect) == Some(mark.value);
        let is_as_good = |mark: &&Mark| {
            mark.also_on_nodes == best.also_on_nodes && best.holders.iter().all(|node| is_held(mark, node))
        };
        explanations.push(explained(best, &marks.iter().filter(is_as_good).collect::<Vec<_>>()));
        left.retain(|node| !is_held(best, node));
    }
    explanations.extend((!left.is_empty()).then(|| unexplained(&left)));
    explanations
}

fn marks<'a>(aspect: &'a Aspect, others: &Tally<'a>, nodes: &[&'a Node]) -> Vec<Mark<'a>> {
    // Where most nodes have a value of their own, one more such value says nothing.
    let most_have_one = others.values.first().is_some_and(|(_, nodes)| 2 * nodes > others.known);
    let is_scattered = !most_have_one && 2 * others.values.len() > others.known;
    let mark = |holders: Vec<&'a Node>| {
        let value = holders[0].observed.setup.value(aspect)?;
        let also_on_nodes = others.nodes_with(value);
        let is_rare = LEAST_ODDS * also_on_nodes <= holders.len().min(others.known - also_on_nodes);
        (others.known > 0 && is_rare && (holders.len() > 1 || !is_scattered)).then(|| {
            let others = others.values.iter().map(|(other, _)| *other).filter(|other| *other != value).collect();
            Mark { aspect, value, holders, others, also_on_nodes }
        })
    };
    let sets = super::peers::partition(nodes.iter().copied(), |node| node.observed.setup.value(aspect));
    sets.into_iter().filter_map(mark).collect()
}

fn explained(best: &Mark, marks: &[&Mark]) -> Explanation {
    let shared = without_repeats(marks.iter().map(|mark| (mark.aspect, mark.value, mark.others[0])).collect());
    let phrases = |side: for<'a> fn(&(&'a Aspect, &'a str, &'a str)) -> &'a str| {
        some_of(&shared.iter().map(|each| each.0.phrase(side(each))).collect::<Vec<_>>(), MOST_NAMES)
    };
    let (own, usual) = (phrases(|each| each.1), phrases(|each| each.2));
    let (names, is_one) = (names(&best.holders), best.holders.len() == 1);
    let who = match best.also_on_nodes {
        0 if is_one => format!("Only {names} has {own}."),
        0 => format!("{}, and only they, have {own}.", names),
        also => format!("{names} have {own}, as do only {also} of the others."),
    };
    let rest = match marks.iter().all(|mark| mark.others.len() == 1) && best.also_on_nodes == 0 {
        true => "The others have",
        false => "The commonest among the others is",
    };
    let theirs = match shared[..] {
        [(aspect, _, value)] if aspect.may_vary() || *aspect == Aspect::Kernel => aspect.show(value),
        _ => usual.clone(),
    };
    let whom = if is_one { &names } else { "one of them" };
    let fix = match shared[..] {
        [(Aspect::ServerAddress, own, usual)] => format!(
            "Mount {whom} from {usual}, and measure again. If it then keeps up, have the network to {own} checked, and \
             the part of the server behind it."
        ),
        _ => format!("Give {whom} what the others have ({usual}), and measure again."),
    };
    Explanation {
        shared: shared.iter().copied().map(Difference::of_setup).collect(),
        also_on_nodes: best.also_on_nodes,
        ..explanation(&best.holders, format!("{who} {rest} {theirs}."), fix)
    }
}

fn unexplained(nodes: &[&Node]) -> Explanation {
    let summary = sentence(&format!("nothing that was recorded of the set-up is special to {}", names(nodes)));
    let whom = if nodes.len() == 1 { names(nodes) } else { "each of them".into() };
    explanation(
        nodes,
        summary,
        format!("Sweep {whom} again, alone. If it is still slow, check its cable, its switch port and its other work."),
    )
}

fn explanation(nodes: &[&Node], summary: String, fix: String) -> Explanation {
    let (hosts, files) = nodes.iter().map(|node| (node.host.clone(), node.file.clone())).unzip();
    Explanation { hosts, shared: Vec::new(), also_on_nodes: 0, summary, fix, files }
}

fn names(nodes: &[&Node]) -> String {
    some_of(&nodes.iter().map(|node| &node.name).collect::<Vec<_>>(), MOST_NAMES)
}
