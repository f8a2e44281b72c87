//! The HTTP request that asks a sidecar to quit.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    str::FromStr,
};

use crate::ParseError;

/// A request to a server in the same pod, written `POST http://127.0.0.1:9646/quitquitquit`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// In upper case.
    pub method: String,
    /// A loopback address: an annotation must not make a pod call anything outside itself.
    pub address: SocketAddr,
    /// Starts with `/` and includes any query.
    pub path: String,
    /// Names and values. They are no part of the written form.
    pub headers: Vec<(String, String)>,
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} http://{}{}", self.method, self.address, self.path)
    }
}

impl FromStr for Request {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        if text.contains(char::is_control) {
            return Err(ParseError(format!("{text:?} contains a control character")));
        }
        let (method, url) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [url] => ("POST", url),
            [method, url] if method.bytes().all(|b| b.is_ascii_alphabetic()) => (method, url),
            _ => {
                return Err(ParseError(format!(
                    "{text:?} is not a method and a URL, such as POST http://127.0.0.1:9091/quit"
                )));
            }
        };
        let rest = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => rest,
            _ => return Err(ParseError(format!("{url:?} does not start with http://"))),
        };
        let rest = rest.split_once('#').map_or(rest, |(sent, _fragment)| sent);
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        Ok(Self {
            method: method.to_ascii_uppercase(),
            address: loopback(authority)?,
            path: format!("/{}", path.strip_prefix('/').unwrap_or(path)),
            headers: Vec::new(),
        })
    }
}

fn loopback(authority: &str) -> Result<SocketAddr, ParseError> {
    let (host, port) = match authority.rsplit_once(':') {
        Some(parts) if !authority.ends_with(']') => parts,
        _ => (authority, "80"),
    };
    let ip = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(v6) => v6.parse().ok().map(IpAddr::V6),
        None if host.eq_ignore_ascii_case("localhost") => Some(Ipv4Addr::LOCALHOST.into()),
        None => host.parse().ok().map(IpAddr::V4),
    };
    let ip = ip.filter(IpAddr::is_loopback).ok_or_else(|| {
        ParseError(format!("{host:?} is not a loopback address: use 127.0.0.1, [::1] or localhost"))
    })?;
    match port.parse() {
        Ok(port @ 1..) => Ok(SocketAddr::new(ip, port)),
        _ => Err(ParseError(format!("{port:?} is not a port from 1 to 65535"))),
    }
}
