mod decoding;
mod encoding;
mod failures;
mod providers;
mod script;
mod server;
mod transport;
