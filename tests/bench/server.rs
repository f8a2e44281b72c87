//! A small HTTPS server on the cluster's own network, which plays a webhook or an API server.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use lastcall_tests::cluster;
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    pub body: String,
}

/// A status and JSON, or `None` for a watch on which nothing ever happens.
pub type Reply = Option<(u16, String)>;

/// Serves with the real API server's certificate until this process ends. Returns its URL.
pub fn serve(answer: impl Fn(Request) -> Reply + Send + Sync + 'static) -> String {
    let pki = cluster::folder().join("pki");
    let certificate = CertificateDer::from_pem_file(pki.join("apiserver.crt")).expect("read it");
    let key = PrivateKeyDer::from_pem_file(pki.join("apiserver.key")).expect("read the key");
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("ring supports them")
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key);
    let (tls, answer) = (Arc::new(tls.expect("a matching pair")), Arc::new(answer));
    let listener = TcpListener::bind("10.244.0.1:0").expect("find a free port");
    let url = format!("https://{}", listener.local_addr().expect("read the port"));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (tls, answer) = (Arc::clone(&tls), Arc::clone(&answer));
            thread::spawn(move || converse(stream, tls, &*answer));
        }
    });
    url
}

fn converse(
    stream: TcpStream,
    tls: Arc<ServerConfig>,
    answer: &impl Fn(Request) -> Reply,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let connection = ServerConnection::new(tls).map_err(io::Error::other)?;
    let mut stream = BufReader::new(StreamOwned::new(connection, stream));
    loop {
        let reply = match answer(read_request(&mut stream)?) {
            Some((code, body)) => {
                let headers =
                    format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
                format!("HTTP/1.1 {code} -\r\n{headers}\r\n\r\n{body}")
            }
            None => "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n".to_owned(),
        };
        stream.get_mut().write_all(reply.as_bytes())?;
        stream.get_mut().flush()?;
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = (head.to_lowercase().lines())
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    stream.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    let mut words = head.split(' ').map(str::to_owned);
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    Ok(Request { method, path, body })
}
