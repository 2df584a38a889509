//! The built-in rules, from a mount and a verdict to findings and changes.

mod configuration;
mod field_cases;
mod harm;
mod sizing;
mod verdicts;

const V3: &str = "rw,vers=3,rsize=1048576,wsize=1048576,namlen=255,acregmax=60,hard,proto=tcp,timeo=600,sec=sys";
const V41: &str = "rw,vers=4.1,rsize=1048576,hard,proto=tcp,sec=sys,clientaddr=10.0.0.2";
const TCP_SLOTS: &str = "sunrpc.tcp_max_slot_table_entries";
