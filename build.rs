//! The rule files are embedded, and cargo does not know that.

fn main() {
    println!("cargo::rerun-if-changed=rules");
}
