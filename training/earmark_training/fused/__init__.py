"""The slowest layers as single operators, from the Rust crate beside this package."""
