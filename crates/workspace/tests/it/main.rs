mod bad_input;
mod charges;
mod git;
mod guard;
mod lab;
mod properties;
mod rollback;
mod runs;
