//! The language, on a mount whose rsize is known and whose read-ahead is not.

use super::*;
use crate::advice::facts::Facts;
use crate::advice::subject::Subject;
use crate::advice::testing::Node;

fn with_facts<T>(test: impl FnOnce(&Facts) -> T) -> T {
    let mut node = Node::new("vers=3,rsize=32768,hard");
    node.mount.read_ahead_kb = None;
    test(&Facts::of(&Subject::new(&node.host, Some(&node.mount), None)))
}

fn holds(source: &str) -> bool {
    with_facts(|facts| Condition::parse(source).unwrap().holds(facts))
}

fn fault(source: &str) -> String {
    Condition::parse(source).unwrap_err().to_string()
}

#[test]
fn what_was_not_observed_satisfies_nothing() {
    for source in [
        "read_ahead_kb < 5",
        "read_ahead_kb != 5",
        "not read_ahead_kb",
        "not (read_ahead_kb > 5)",
        "read_ahead_kb not in [1, 2]",
        "rsize > 1 and not (read_ahead_kb > 5 or rsize < 1)",
        "rsize / (rsize - 32768) > 1",
    ] {
        assert!(!holds(source), "{source}");
    }
}

#[test]
fn what_was_observed_decides_where_it_can() {
    for source in [
        "read_ahead_kb < 5 or rsize == 32768",
        "version == '3' and (read_ahead_kb < 5 or 'hard' in options)",
        "not (read_ahead_kb < 5 and rsize < 1)",
        "(rsize + 1) * 2 > (65536) and 'soft' not in options",
        "min(rsize, 4) * 2 == 8",
    ] {
        assert!(holds(source), "{source}");
    }
}

#[test]
fn nothing_can_repeat_loop_or_reach_outside() {
    for source in [
        "'x' * 99999999 == 'y'",
        "export * 99999999",
        "[1] * 99999999",
        "(1, 2) * 99999999",
        "min(1, (1, 2) * 99999999)",
        "range(99999999)",
        "export.upper()",
        "export | safe",
        "system('id')",
        "9 ** 9 ** 9 ** 9 > 1",
        &"(".repeat(400),
        &"not ".repeat(5000),
        &format!("{}1", "-".repeat(900)),
    ] {
        assert!(Condition::parse(source).is_err(), "{source}");
    }
    assert!(Template::parse("{% for a in options %}{% endfor %}").is_err());
}

#[test]
fn a_slip_is_explained() {
    assert!(fault("rsiez < 5").contains("did you mean `rsize`"));
    assert!(fault("version == 3").contains("quotes"));
    assert!(fault("limit == 'rpc_slot'").contains("rpc_slots, "));
    assert!(fault("version != '4'").contains("4.0, 4.1, 4.2"));
    assert!(fault("rsize == '3'").contains("without quotes"));
    assert!(fault("rsize < 5 && wsize < 5").contains("`and`"));
    assert!(fault("rsize < 5 and").contains("missing"));
    assert!(fault("rsize = 5").contains("not a valid expression"));
}

#[test]
fn text_shows_figures_in_their_units() {
    let template = Template::parse("{{ rsize | size }},\n {{ rsize / 2 }}, {{ read_ahead_kb }}").unwrap();
    assert_eq!(with_facts(|facts| template.render(facts)), "32 KiB, 16384, unknown");
    assert_eq!(with_facts(|facts| template.render_known(facts)), None);
}
