//! Clients for the services that config names.

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Client, redirect};
use toprope_tools::HttpBuilder;
use url::Url;

use crate::words::root_cause;

const MOST_REDIRECTS: usize = 5;

/// A client that never leaves the origin of `url`, since its headers hold keys.
pub(crate) fn client(http: &HttpBuilder, url: &Url) -> Result<Client, String> {
    let origin = url.origin();
    let policy = redirect::Policy::custom(move |attempt| {
        if attempt.url().origin() != origin {
            attempt.error("it redirects to another host; put that address in config")
        } else if attempt.previous().len() > MOST_REDIRECTS {
            attempt.error("it redirects too often")
        } else {
            attempt.follow()
        }
    });
    http(url)?.redirect(policy).build().map_err(|error| root_cause(&error))
}

/// The message leaves the address out, since it may hold a key.
pub(crate) fn address(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "its `url` is not an http:// or https:// address".to_owned())
}

pub(crate) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let invalid = || format!("the header {name:?} has a character that HTTP does not allow");
    let mut value = HeaderValue::from_str(value.trim()).map_err(|_| invalid())?;
    value.set_sensitive(true);
    Ok((HeaderName::try_from(name).map_err(|_| invalid())?, value))
}
