//! `patch` and `verify`. Advice of every kind goes through the library, and a saved run through the binary.

mod commands;
mod diff;
mod fstab_properties;
mod nodes;
mod tools;
mod verify;
