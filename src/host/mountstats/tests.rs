//! Entries of every dialect, clean and damaged.
