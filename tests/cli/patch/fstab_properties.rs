//! Any fstab survives a patch and its revert, and only the advised options differ in between.

use nfstune::host::config::{Config, MemoryFiles};
use proptest::prelude::*;
use proptest::string::bytes_regex;

use super::nodes::*;

const OPTION: &str =
    r#"(defaults|hard|nconnect=[1-9]|rsize=(8192|65536)|nconnect|xrsize=1|context="a,rsize=1"|x=\\040é|(?-u:\xff)|)"#;

fn fstab() -> impl Strategy<Value = Vec<u8>> {
    let entry = format!(
        r"#?[ \t]?(nas|other):/(data|b)[ \t]+/(data/?|b|da\\164a|my\\040data)[ \t]+(nfs|nfs4|ext4)([ \t]+{OPTION}(,{OPTION}){{0,3}}( 0(\t0)?)?)?( # x,y)?[ \t]?"
    );
    bytes_regex(&format!(r"(\u{{feff}})?(({entry}|(?-u:[^\n]){{0,12}})\r?\n){{0,5}}({entry})?")).unwrap()
}

/// The text without the advised options, and without the separators that come and go with them.
fn apart_from_the_advice(fstab: &[u8]) -> String {
    let mut text = fstab.escape_ascii().to_string();
    let values =
        ["rsize=8192", "rsize=65536"].map(String::from).into_iter().chain((1..10).map(|n| format!("nconnect={n}")));
    for option in values.chain(["nconnect", ",", " "].map(String::from)) {
        text = text.replace(&option, "");
    }
    text
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), cases: 400, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_fstab_survives_patch_and_revert(fstab in fstab(), seen in fstab(), same_node: bool) {
        let node = MemoryFiles::from([("/etc/fstab".into(), fstab.clone())]);
        let measured = if same_node { node.clone() } else { MemoryFiles::from([("/etc/fstab".into(), seen)]) };
        let request = measured_on(&measured, request(vec![nconnect(), change("rsize", "8192", "65536")]));
        let patched = patched(&request, &node);
        prop_assert_eq!(apart_from_the_advice(&patched["/etc/fstab"]), apart_from_the_advice(&fstab));
        for (before, after) in fstab.split(|byte| *byte == b'\n').zip(patched["/etc/fstab"].split(|byte| *byte == b'\n')) {
            let line = MemoryFiles::from([("/etc/fstab".into(), before.to_vec())]);
            let is_ours = |mount: &nfstune::host::config::Definition| mount.mount_point == "/data" || mount.export.starts_with("nas:");
            let config = Config::load(&patched);
            let shares_server = config.definitions.of("/data").iter().any(|mount| mount.export.starts_with("other:"));
            let may_change = Config::load(&line).definitions.all().iter().any(|mount| is_ours(mount) || shares_server);
            prop_assert!(before == after || may_change);
        }
        for definition in Config::load(&patched).definitions.of("/data") {
            let options = definition.options();
            prop_assert_eq!((options.number("nconnect"), definition.option("rsize").and_then(|set| set.number())), (Some(4), Some(65536)));
        }
    }
}
